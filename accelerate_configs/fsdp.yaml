# The weights are sharded too. Stage 1 then runs on TRL's own passes, with no shared prompts.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT
  # Collecting reasonings needs whole weights in every process.
  fsdp_cpu_ram_efficient_loading: false
mixed_precision: bf16
num_machines: 1
num_processes: 4
