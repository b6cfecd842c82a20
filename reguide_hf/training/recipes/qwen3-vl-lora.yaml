# ReGUIDE's method as a LoRA adapter on Qwen3-VL, for one GPU. The model keeps its own frame of 1000.
model_name_or_path: Qwen/Qwen3-VL-2B-Instruct
dataset_name: uground
output_dir: runs/qwen3-vl-lora
family: reguide-qwen3
max_pixels: 2097152
use_peft: true
learning_rate: 1.0e-5
lr_scheduler_type: constant
num_train_epochs: 1
validation_rows: 256
bf16: true
logging_steps: 1
save_steps: 100
save_total_limit: 2

grpo:
  rows_per_step: 16
  num_generations: 8
  per_device_train_batch_size: 8
  max_completion_length: 256

consistency:
  rows_per_step: 16
  per_device_train_batch_size: 1
