# ReGUIDE-Mini learns icons, fields and commands, on pages in real CSS frameworks.
adapter: runs/mini/grid/adapter
dataset_name: runs/mini/styled-screens/rows.jsonl
output_dir: runs/mini/styled
seed: 3

lessons:
  crop_sides: [230, 720]
  grids: [[1, 1, 20], [2, 1, 1], [2, 2, 2], [3, 2, 2], [2, 3, 1]]
  questions: 18
  refusal_share: 0.25
  rephrased_share: 0.2
  spread: 0.15
  captions: true

max_steps: 4000
gradient_accumulation_steps: 2
adam_beta2: 0.99
learning_rate: 6.0e-4
lr_scheduler_type: warmup_stable_decay
lr_scheduler_kwargs: {num_decay_steps: 400, decay_type: linear}
warmup_steps: 10
weight_decay: 0.01

bf16: true
compile_layers: true
dataloader_num_workers: 1
dataloader_prefetch_factor: 32
dataloader_pin_memory: false
train_sampling_strategy: sequential
logging_steps: 20
save_steps: 25
save_total_limit: 2
report_to: none
