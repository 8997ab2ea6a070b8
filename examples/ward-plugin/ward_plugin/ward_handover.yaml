class: !function cxr_tasks.CxrTask
task: ward_handover
dataset: ward
protocol: handover
settings: {most_words: 15}
metrics: [rougeL, rules_f1_micro14, words]
output_type: generate_until
generation_kwargs: {do_sample: false, max_gen_toks: 64}
