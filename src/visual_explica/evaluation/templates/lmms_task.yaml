task: {{ name }}
dataset_path: json
dataset_kwargs:
  data_files:
    test: {{ data|tojson }}
test_split: test
output_type: generate_until
doc_to_visual: !function hooks.pictures
doc_to_text: !function hooks.prompt
doc_to_target: !function hooks.target
process_results: !function hooks.score
generation_kwargs:
  max_new_tokens: 1024
  temperature: 0
  do_sample: false
  until: []
metric_list:
{% for metric in ("accuracy", "accuracy_strict") %}
  - metric: {{ metric }}
    aggregation: !function hooks.mean
    higher_is_better: true
{% endfor %}
  - metric: failed
    aggregation: !function hooks.total
    higher_is_better: false
