# Teaches ReGUIDE-Mini the screens of one app, in a few minutes on a CPU.
model_name_or_path: mini
dataset_name: my-app/rows.jsonl
output_dir: runs/mini-app

lessons:
  crop_sides: [250, 720]
  refusal_share: 0.3
  rephrased_share: 0.2
  spread: 0.15

max_steps: 80
gradient_accumulation_steps: 2
adam_beta2: 0.99
learning_rate: 2.0e-4
warmup_steps: 5

bf16: true
dataloader_num_workers: 1
dataloader_pin_memory: false
train_sampling_strategy: sequential
logging_steps: 10
save_steps: 40
save_total_limit: 2
report_to: none
