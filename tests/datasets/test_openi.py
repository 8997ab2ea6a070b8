import csv
import io
import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import View
from cxr_tasks.datasets.openi import nlm
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.registry import Task
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import Label
from support.file_server import FileServer
from support.studies import write_table


def pose(task, **options):
    return questions.for_task(Task.named(task), Options(**options))


def report_xml(findings, image_ids):
    sections = {
        "COMPARISON": "None.",
        "INDICATION": "Cough &amp; fever",
        "FINDINGS": findings,
        "IMPRESSION": "Secret.",
    }
    abstract = "".join(f'<AbstractText Label="{k}">{v}</AbstractText>' for k, v in sections.items())
    images = "".join(f'<parentImage id="{image_id}"/>' for image_id in image_ids)
    return f"<eCitation><Abstract>{abstract}</Abstract>{images}</eCitation>".encode()


def packed(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """It stands in for NLM in every test here, and has no file until a test gives it one."""
    with FileServer({}) as server:
        monkeypatch.setattr(nlm, "ADDRESS", f"{server.url}/")
        yield server


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "data/openi").mkdir(parents=True)
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "data"))
    return tmp_path / "data/openi"


@pytest.fixture
def pixels(demo):
    study = next(study for study in demo if study.first(View.LATERAL))
    return {view: study.first(view).path.read_bytes() for view in (View.FRONTAL, View.LATERAL)}


@pytest.fixture
def release(pixels):
    """Reports and images of five studies, of which CXR2 and CXR10 are eligible."""
    frontal, lateral = pixels.values()
    images = {
        "CXR10_IM-1-1001.png": lateral,
        "CXR10_IM-1-2001.png": frontal,
        "CXR2_2_IM-2-1001.png": frontal,
        "CXR3_IM-3-1001.png": lateral,
        "CXR4_IM-4-1001.png": frontal,
    }
    reports = {
        f"ecgen-radiology/{uid}.xml": report_xml(
            "" if uid == 4 else f"Report\n {uid}.",
            [name[:-4] for name in images if name.startswith(f"CXR{uid}_")],
        )
        for uid in (10, 2, 3, 4, 5)
    }
    return reports, images


def assert_is_the_release(posed):
    assert list(posed.counts.values()) == [5, 4, 3, 2]
    assert [(each.id, each.images[0].id, each.reference) for each in posed.questions] == [
        ("CXR2", "CXR2_2_IM-2-1001", "Report 2."),
        ("CXR10", "CXR10_IM-1-2001", "Report 10."),
    ]
    assert posed.questions[0].fields == {"indication": "Cough & fever"}


@pytest.mark.parametrize(
    ("reports_in", "images_in"), [(".", "."), ("NLMCXR_reports", "my pictures/png")]
)
def test_nlm_is_found_however_it_was_unpacked(
    folder, release, reports_in, images_in, caplog, server
):
    lay_out(folder / reports_in, release[0])
    lay_out(folder / images_in, release[1])
    posed = pose("cxr_findings")
    assert_is_the_release(posed)
    assert "it has 5 of the 3,955 studies" in caplog.text
    assert posed.signature.benchmark["copy"] == "partial"
    assert server.requests == []


def test_the_users_archives_are_unpacked_outside_their_copy(folder, release):
    lay_out(
        folder, {"NLMCXR_reports.tgz": packed(release[0]), "NLMCXR_png.tgz": packed(release[1])}
    )
    assert_is_the_release(pose("cxr_findings"))
    assert len(list(folder.iterdir())) == 2


def test_with_no_copy_the_archives_are_downloaded_once(server, release, monkeypatch):
    server.files |= {"NLMCXR_reports.tgz": packed(release[0]), "NLMCXR_png.tgz": packed(release[1])}
    server.drop_after += [10**6, 100_000]
    monkeypatch.setattr(nlm, "REPORTS", replace(nlm.REPORTS, count=5))
    monkeypatch.setattr(nlm, "IMAGES", replace(nlm.IMAGES, count=5))
    for _ in range(2):
        posed = pose("cxr_findings")
        assert_is_the_release(posed)
    assert ["Range" in request.headers for request in server.requests] == [False, False, True]
    assert "copy" not in posed.signature.benchmark


def test_a_download_with_the_wrong_count_is_refused(server, release):
    server.files["NLMCXR_reports.tgz"] = packed(release[0])
    with pytest.raises(SetupError, match=r"holds 5 files, but NLM's .* has 3,955"):
        pose("cxr_findings")


def test_no_data_and_no_download_gives_every_way_out(server):
    with pytest.raises(SetupError) as raised:
        pose("cxr_findings")
    assert all(word in str(raised.value) for word in (server.url, "CXR_DATA", "cxr_demo"))


def test_check_downloads_nothing(server, cli):
    status, out, _ = cli("check", "cxr_findings")
    assert (status, server.requests) == (2, [])
    assert "A run will download it" in out


def test_another_layout_is_never_scored_in_its_place(folder):
    (folder / "indiana_reports.csv").touch()
    with pytest.raises(SetupError, match="Kaggle's copy, for cxr_findings_openi_kaggle"):
        pose("cxr_findings")


def test_a_mistyped_data_folder_starts_no_download(monkeypatch, tmp_path, server):
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "dtaa"))
    with pytest.raises(SetupError, match=r"CXR_DATA is .*dtaa, which is not a folder"):
        pose("cxr_findings")
    assert server.requests == []


def test_an_unreadable_image_does_not_make_its_study_vanish(folder, release):
    lay_out(folder, release[0] | release[1] | {"CXR10_IM-1-2001.png": b"broken"})
    with pytest.raises(SetupError, match=r"1 of 2 studies .*\n.*CXR10_IM-1-2001.png"):
        questions.check_images(pose("cxr_findings").questions)
    assert [each.id for each in pose("cxr_findings", skip_bad_images=True).questions] == ["CXR2"]


def test_a_broken_report_is_named(folder, release):
    lay_out(folder, release[0] | release[1] | {"ecgen-radiology/3.xml": b"<eCitation>"})
    with pytest.raises(SetupError, match=r"3\.xml .*line 1"):
        pose("cxr_findings")


def test_kaggle_takes_views_from_its_table(folder):
    reports = [{"uid": uid, "indication": "", "findings": f"Report {uid}."} for uid in (10, 9)]
    write_table(folder / "indiana_reports.csv", reports)
    views = [
        (9, "9_IM-1.dcm.png", "Lateral"),
        (10, "10_IM-2.dcm.png", "Frontal"),
        (10, "10_IM-1.dcm.png", "Lateral"),
    ]
    rows = [dict(zip(("uid", "filename", "projection"), view, strict=True)) for view in views]
    write_table(folder / "indiana_projections.csv", rows)
    (question,) = pose("cxr_findings_openi_kaggle").questions
    assert question.id == "CXR10"
    assert question.images[0].path == folder / "images/images_normalized/10_IM-2.dcm.png"
    assert not question.fields["indication"]
    write_table(folder / "indiana_projections.csv", rows[:1])
    with pytest.raises(SetupError, match="no image for 1 of the studies"):
        pose("cxr_findings_openi_kaggle")


def test_kaggles_tables_as_r_and_pandas_save_them(folder):
    views = [{"uid": uid, "filename": f"{uid}.png", "projection": "Frontal"} for uid in (1, 2)]
    write_table(folder / "indiana_projections.csv", views)
    reports = [
        {"uid": "1.0", "indication": "NA", "findings": "Clear."},
        {"uid": "2.0", "indication": "Cough.", "findings": "NA"},
    ]
    write_table(folder / "indiana_reports.csv", reports)
    (question,) = pose("cxr_findings_openi_kaggle").questions
    assert (question.id, question.fields) == ("CXR1", {"indication": ""})
    write_table(folder / "indiana_reports.csv", [*reports, reports[0] | {"uid": "1"}])
    with pytest.raises(SetupError, match="line 4: repeats the uid of line 2"):
        pose("cxr_findings_openi_kaggle")


def test_r2gen_shows_the_frontal_and_keeps_a_study_without_one(folder, pixels):
    frontal, lateral = pixels.values()
    files = {
        "CXR1_IM/0.png": lateral,
        "CXR1_IM/1.png": frontal,
        "CXR2_IM/0.png": lateral,
        "CXR2_IM/1.png": lateral,
    }
    lay_out(folder / "iu_xray/images", files)
    test = [
        {"id": i, "report": "Clear.", "image_path": [f"{i}/0.png", f"{i}/1.png"]}
        for i in ("CXR1_IM", "CXR2_IM")
    ]
    (folder / "iu_xray/annotation.json").write_text(
        json.dumps({"train": [], "val": [], "test": test})
    )
    shown = [each.images[0].id for each in pose("cxr_findings_openi_r2gen").questions]
    assert sorted(shown) == ["CXR1_IM/1.png", "CXR2_IM/0.png"]


def test_the_real_sample_has_the_views_of_kaggles_table(shared, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(shared / "data"))
    with (shared / "data/openi-full/sample-index.csv").open() as file:
        frontals = {
            row["image_id"] for row in csv.DictReader(file) if row["projection"] == "Frontal"
        }
    posed = pose("cxr_findings")
    assert list(posed.counts.values()) == [100, 98, 97, 96]
    assert {each.images[0].id for each in posed.questions} <= frontals


def test_the_real_tables_give_the_published_counts(shared, folder):
    full = shared / "data/openi-full"
    shutil.copytree(full / "kaggle", folder / "kaggle")
    shutil.copy(full / "NLMCXR_reports.tgz", folder)
    (folder / "CXR1_stand-in.png").touch()
    kaggle, nlms = pose("cxr_findings_openi_kaggle"), pose("cxr_findings")
    assert list(kaggle.counts.values()) == [3851, 3337, 3337, 3199]
    assert (nlms.counts["studies"], nlms.counts["with an image"]) == (3955, 3337)
    texts = [
        {(each.id, each.fields["indication"], each.reference) for each in posed.questions}
        for posed in (kaggle, nlms)
    ]
    damaged = {(study_id, indication) for study_id, indication, _ in texts[0] - texts[1]}
    assert damaged == {("CXR1555", ""), ("CXR3477", ""), ("CXR3784", "")}


def test_r2gens_and_rexranks_files_give_the_same_task(shared, folder):
    shutil.copy(shared / "data/openi-full/rexrank/ReXRank_IUXray_test.json", folder)
    from_rexrank = pose("cxr_findings_openi_r2gen")
    shutil.copy(shared / "data/openi-full/r2gen/annotation.json", folder)
    from_r2gen = pose("cxr_findings_openi_r2gen")
    assert len(from_r2gen.questions) == 590
    normal = [label_report(each.reference)[0] for each in from_r2gen.questions[:40]]
    assert 20 < normal.count(Label.POSITIVE) < 36  # as in the whole split, three in four
    assert (from_rexrank.questions, from_rexrank.signature) == (
        from_r2gen.questions,
        from_r2gen.signature,
    )
    rexrank = pose("cxr_findings_openi_rexrank").questions
    assert sum(bool(each.fields["indication"]) for each in rexrank) == 582
    assert sum(each.images[0].id.endswith("1.png") for each in rexrank) == 60


@pytest.mark.parametrize(
    ("edit", "sign"),
    [
        (lambda splits: splits.update(test=[]), "2069 / 296 / 0"),
        (lambda splits: splits["test"].append(splits["val"].pop()), "2069 / 295 / 591"),
        (lambda splits: splits["test"][0].update(report="Edited."), "differ from the published"),
    ],
)
def test_an_edited_r2gen_file_is_refused(shared, folder, edit, sign):
    splits = json.loads((shared / "data/openi-full/r2gen/annotation.json").read_text())
    edit(splits)
    (folder / "annotation.json").write_text(json.dumps(splits))
    with pytest.raises(SetupError, match=sign):
        pose("cxr_findings_openi_r2gen")
