r"""A Transformers script with gradient accumulation, which knows nothing of runner. To judge its schedules:

python -m runner task=compare 'task.schedules=[constant,linear]' optimizer.lr=0.01 train.steps=40 task.seeds=5 \
    'model.scores={val/loss:eval_loss}' \
    -- python examples/scripts/tiny_gpt.py --learning_rate {lr} --lr_scheduler_type {schedule} --seed {seed} \
    --max_steps {steps} --gradient_accumulation_steps 2 --output_dir {out} --save_strategy no --report_to none
"""

from pydoc_data.topics import topics

import torch
from transformers import GPT2Config, GPT2LMHeadModel, HfArgumentParser, Trainer, TrainingArguments, set_seed

(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
set_seed(args.seed)

text = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")  # Python's own help, a byte to a token
blocks = [{"input_ids": ids, "labels": ids} for ids in torch.tensor(list(text[: 32 * 4000])).view(-1, 32)]
sizes = {"vocab_size": 128, "n_positions": 32, "n_embd": 32, "n_layer": 1, "n_head": 2}
model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))

trainer = Trainer(model, args, train_dataset=blocks[200:], eval_dataset=blocks[:200])
trainer.train()
trainer.log_metrics("eval", trainer.evaluate())
