# ReGUIDE-Mini learns to read a screen as several tiles.
model_name_or_path: HuggingFaceTB/SmolVLM-256M-Instruct
adapter: runs/mini/training/adapter
dataset_name: runs/mini/screens/rows.jsonl
output_dir: runs/mini/grid
family: mini-grid
seed: 2

lessons:
  crop_sides: [300, 700]
  grids: [[1, 1, 1], [2, 1, 2], [1, 2, 1], [2, 2, 4], [3, 2, 2], [4, 2, 1], [2, 4, 1]]
  questions: 16
  refusal_share: 0.15
  rephrased_share: 0.15
  spread: 0.15

max_steps: 400
adam_beta2: 0.99
learning_rate: 5.0e-4
lr_scheduler_type: constant_with_warmup
warmup_steps: 10
weight_decay: 0.01

bf16: true
compile_layers: true
dataloader_num_workers: 1
dataloader_prefetch_factor: 32
dataloader_pin_memory: false
train_sampling_strategy: sequential
logging_steps: 20
save_steps: 50
save_total_limit: 2
report_to: none
