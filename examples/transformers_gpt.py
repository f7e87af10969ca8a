"""Our schedules in a Transformers Trainer that accumulates gradients.  Run: python examples/transformers_gpt.py"""

import math
from pydoc_data.topics import topics

import runner

BLOCKS, BATCH, ACCUMULATED = 1000, 8, 2


def fit(trial):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, PrinterCallback, Trainer, TrainingArguments, set_seed

    set_seed(trial.seed)
    text = " ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")  # Python's own help
    tokens = torch.tensor(list(text[: 32 * BLOCKS])).view(BLOCKS, 32)
    train, val, test = (
        [{"input_ids": tokens[row], "labels": tokens[row]} for row in split.rows]
        for split in (trial.data.train, trial.data.val, trial.data.test)
    )
    sizes = {"vocab_size": 128, "n_positions": 32, "n_embd": 32, "n_layer": 1, "n_head": 2}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))

    updates = math.ceil(len(trial.schedule) / ACCUMULATED)  # the schedule has a step for each batch
    optimizer = trial.optimizer.torch(model.parameters())
    scheduler = trial.schedule.over(updates).torch(optimizer)
    arguments = TrainingArguments(
        output_dir=trial.folder,
        max_steps=updates,
        per_device_train_batch_size=BATCH,
        gradient_accumulation_steps=ACCUMULATED,
        seed=trial.seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=train, optimizers=(optimizer, scheduler))
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return {"val/loss": trainer.evaluate(val)["eval_loss"], "test/loss": trainer.evaluate(test)["eval_loss"]}


if __name__ == "__main__":
    data, train = ("data=rows", f"data.count={BLOCKS}"), {"epochs": 1, "batch_size": BATCH}
    print(runner.compare(*data, model=fit, optimizer="adamw", schedules=["wsd", "cosine"], train=train, seeds=3))
