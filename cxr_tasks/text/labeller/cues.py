"""The words that deny, doubt or suppose a finding, and those that bound their scope."""

from cxr_tasks.text import negation
from cxr_tasks.text.labeller.terms import Meaning, Role, slot

_BE = "is|are|was|were"
_SEEN = slot(*negation.SEEN, "suspected", "suggested")
_CLEARLY = "clearly|definitely|definitively|convincingly|currently|now"
_FULLY = "completely|entirely|fully|totally|definitely|definitively|confidently|reliably"
_PARTLY = "partially|partly|incompletely|nearly|almost|mostly|largely|near|substantially"
_GONE = "resolved|cleared|removed"
_EARLIER = "prior|previous|earlier|preceding|comparison|old"
_WORKED_UP = "characterize(d)|evaluate(d)|assess(ed)|obtained|performed|helpful"
_OTHER_VIEW = f"{_EARLIER}|lateral|frontal"

_PHRASES = {
    Role.DENIES_NEXT: f"""
        {slot(*negation.BEFORE_A_NOUN, *negation.NEITHER, *negation.RATHER_THAN)}
        no_longer|w_/_o|nothing|never
        none of the following
        resolution|clearing|clearance of
        not show(s)|showing|demonstrate|reveal|see|identify|detect|have|exhibit|display|suggest
        not appear to be|have|show
        fail(s)|failed to show|demonstrate|reveal
        argue(s)|arguing against
        rules|ruling out
        excludes
    """,
    Role.DENIES_PREVIOUS: """
        negative|lacking
    """,
    Role.DENIES: f"""
        {slot(*negation.NONE, *negation.ABSENT, *negation.GONE)}|unlikely
        not|no_longer [be|been] [{_CLEARLY}] {_SEEN}
    """,
    Role.NOT: """
        not
    """,
    Role.REMOVES: """
        removed|removal|discontinued|discontinuation|explanted|taken_out|pulled_out
    """,
    Role.DOUBTS_NEXT: f"""
        may|might|could|can|possibly|probably|perhaps|potential(ly)|presumably|poss|prob
        question|questionably|query|suspect|equivocal
        concern|concerning|suspicious|suspicion|worrisome for|of
        raise(s)|raising [the] possibility|question|concern|suspicion
        possibility|differential|consider|considerations
        not [{_FULLY}] exclude|rule_out
        unclear|uncertain if|whether
        with or without
    """,
    Role.DOUBTS: f"""
        possible|probable|questionable|questioned|suspected|presumed|less_likely|?
        not [be|been] [{_FULLY}] excluded|ruled_out
        not {_FULLY} be excluded|ruled_out
        can|could not [be] [{_FULLY}] excluded|ruled_out
        can|could not {_FULLY} be excluded|ruled_out
        difficult|hard|impossible|unable to [{_FULLY}] exclude|rule_out
        may|might|could [also] be present|considered
        should|must|has_to|have_to|needs_to [also] be considered|excluded
        [,] if any
        probably|possibly|questionably present|seen
        a [further] possibility|consideration|concern
        in the differential
    """,
    Role.SUPPOSES_NEXT: """
        if|whether [there_is|there_are]
        should_there_be|in_case_of
        evaluate|evaluation|assess|assessment|eval|look|looking|monitor|screening|workup for
        evaluation|assessment|detection|exclusion of
        to exclude|evaluate|assess|detect
        rule out
        and exclude
        r / o
        history|hx|risk of|for
        h / o
        treated|treatment for|of
        sensitive|insensitive|sensitivity for|to
        not [be] sensitive
        correlate|correlation [clinically] for|as_to|with
        resection of
        would [better] show|demonstrate|detect
    """,
    Role.SUPPOSES_PREVIOUS: f"""
        may|might|can|could [not] be missed|occult|obscured|overlooked
        may|might not be {_SEEN}
        can not be assessed|evaluated
    """,
    Role.PSEUDO_NEGATION: f"""
        not [yet|been] [{_FULLY}] {_GONE}
        {_PARTLY} [completely] {_GONE}
        partial|incomplete|near|nearly|almost|some [complete|total] [interval] resolution [of]
        partial|incomplete|some|slight|further [interval] clearing|clearance [of]
        no|without [significant] [interval] resolution|clearing [of]
        ensure|document|confirm|assess|assess_for|until [complete] resolution|clearing [of]
        not [{_CLEARLY}] {_SEEN} on|in [the] {_OTHER_VIEW}
        not [{_CLEARLY}] {_SEEN} previously|before
        not previously {_SEEN}
        not [as] well {_SEEN}
        not only
        no doubt
        gram negative
        no|without [prior|previous|comparison] study|studies|film(s)|comparison(s)|imaging
        no|without prior(s) [available] for comparison
        consider [a] [chest] ct|follow|followup|repeat|further|dedicated
        may|might|can|could [be] [further|better] {_WORKED_UP}
        should|can|could be removed
        can be {_SEEN}
    """,
    Role.CHANGE: """
        change|increase|decrease|improvement|progression|reduction|difference|worsening in|of
        changes in
        change from|since|to
        changed|improved|progressed|worsened|decreased|grown|larger|smaller|worse
    """,
    Role.ASSERTS: """
        mild(ly)|moderate(ly)|severe(ly)|marked(ly)|slight(ly)|minimal(ly)|small|tiny|trace
        extensive|persistent|residual|continued|known|increasing|improving|worsening|some
        left|right|bilateral|bibasilar|bibasal|basilar|biapical|multiple|old|healed|chronic
        yes|positive
    """,
    Role.ARTICLE: """
        the|a|an
    """,
    Role.VERB: f"""
        {_BE}|has|have|had|appear(s)|remain(s)|persist(s)|seem(s)|look(s)|measures
        seen|noted|identified|present|visualized|terminates|ends|projects|in_place
    """,
    Role.LINK: """
        consistent|compatible|in_keeping|associated with
        consistent|compatible with [the] [patient] [known] history of
        due|secondary|related|attributable to
        represent(s)|representing|reflect(s)|reflecting|suggest(s)|suggesting|suggestive
        indicate(s)|indicating|indicative|likely|by|the_following
    """,
    Role.COMMA: """
        ,
    """,
    Role.AND: """
        and|as_well_as|plus
    """,
    Role.OR: """
        or|/|and_/_or|and_or|andor
    """,
    Role.VERSUS: """
        versus|vs|alternatively
    """,
    Role.COLON: """
        :
    """,
    Role.NEW_CLAUSE: f"""
        ;
        but|however|although|though|yet|whereas|while|otherwise|nevertheless|despite|because
        except|besides|other_than|apart_from|aside_from|only
        adjacent_to|around|surrounding
        limited|obscured by|due_to
        and|, [interval] placement|insertion|development of
        with|after|following|since|given|status_post|s_/_p|leaving|causing|revealing|make(s)|making
        there {_BE}|has|have|appear(s)|remain(s)
    """,
}

CUES = {Meaning(role): phrases for role, phrases in _PHRASES.items()}
