# The third stage of ReGUIDE-Mini: spare neurons of the vision tower learn to name icons.
model_name_or_path: runs/mini/training/adapter
dataset_name: runs/mini/styled-screens/rows.jsonl
output_dir: runs/mini/icons
seed: 2
bf16: true

icons:
  mosaics: 300
  max_steps: 2000
