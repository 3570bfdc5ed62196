"""Runs beside TRL, and saves what happened. Importing TRL is slow, so one process does it all."""

import json
import os
import runpy
import signal
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path
from unittest import mock

import datasets
import pyarrow.json
import torch
import trl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import supports_tool_calling

import slotproof
from slotproof_trl import grpo_arguments

GIVEN = json.load(sys.stdin)
TEMPLATES = Path(trl.__file__).with_name("chat_templates")
END = "<|im_end|>"
SMALL = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "disable_tqdm": True}


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def make_tiny_model():
    """Its tokens are long, so that a few steps teach it to write a call."""
    bpe = Tokenizer(models.BPE())
    pieces = pre_tokenizers.Split("\n", "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    bpe.pre_tokenizer, bpe.decoder = (
        pre_tokenizers.Sequence([pieces, as_bytes]),
        decoders.ByteLevel(),
    )
    marks = {"eos_token": END, "pad_token": "<|endoftext|>"}
    template = (TEMPLATES / "qwen2_5.jinja").read_text()
    untrained = PreTrainedTokenizerFast(tokenizer_object=bpe, chat_template=template)
    texts = [
        untrained.apply_chat_template(row["messages"], tools=row["tools"], tokenize=False)
        for row in lines("chat.jsonl")
    ]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    learner = trainers.BpeTrainer(
        vocab_size=4000,
        initial_alphabet=alphabet,
        special_tokens=[*marks.values()],
        show_progress=False,
    )
    bpe.train_from_iterator([part for text in texts for part in text.split(END)], learner)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, chat_template=template, **marks)
    shape = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=48,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=200_000,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(shape).save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    return tokenizer


class Watched(GRPOTrainer):
    """Notes each rollout. With `scripts`, they stand in for sampling, and all else is TRL's."""

    scripts = None

    def _generate_and_score_completions(self, inputs):
        self.waiting = [iter(self.scripts(row)) for row in inputs] if self.scripts else []
        self.sent = None
        output = super()._generate_and_score_completions(inputs)
        for rollout, advantage in zip(SEEN[-len(inputs) :], output["advantages"], strict=True):
            rollout["advantage"] = advantage.item()
        return output

    def _generate_single_turn(self, prompt_ids, *rest, **options):
        if not self.scripts:
            return super()._generate_single_turn(prompt_ids, *rest, **options)
        if self.sent is None:
            self.sent = [[] for _ in prompt_ids]
        free, written = list(range(len(self.sent))), []
        for ids in prompt_ids:
            at = next(n for n in free if ids[: len(self.sent[n])] == self.sent[n])
            free.remove(at)
            written.append(self._tokenizer.encode(response(self.waiting[at]) + END))
            self.sent[at] = ids + written[-1]
        return written, None, None

    def _calculate_rewards(self, inputs, prompts, completions, ids):
        rewards = super()._calculate_rewards(inputs, prompts, completions, ids)
        for at, environment in enumerate(self.environments):
            episode = environment.episode
            SEEN.append(
                {
                    "name": inputs[at]["name"],
                    "level": inputs[at]["level"],
                    "rewards": [None if each.isnan() else each.item() for each in rewards[at]],
                    "episode_id": episode and episode.episode_id,
                    "messages": completions[at],
                    "prompt": self._tokenizer.decode(self._tokenize_prompts(prompts)[0][at]),
                }
            )
        return rewards


def response(script):
    """A script has a list of calls for each response, and between them things to do."""
    turn = next(script, [])
    if callable(turn):
        turn()
        return response(script)
    calls = (
        json.dumps({"name": call["tool"], "arguments": json.loads(call["arguments"])})
        for call in turn
    )
    return "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls) or "Done."


def config(size=2, **more):
    sizes = {"num_generations": size, "per_device_train_batch_size": size}
    return GRPOConfig(
        **{"output_dir": "out", "max_completion_length": 60_000} | sizes | SMALL | more
    )


def trainer_for(scripts, settings, **options):
    SEEN.clear()
    trainer = Watched("tiny", **grpo_arguments(settings, **options))
    trainer.scripts = scripts
    return trainer


def play(*scripts, **options):
    """One group on the first task, with a script for each rollout."""
    order = iter(scripts)
    trainer = trainer_for(lambda _: next(order), config(len(scripts)), **options)
    trainer.model.train()
    trainer._generate_and_score_completions([trainer.train_dataset[0]] * len(scripts))
    logged = {name: values[-1] for name, values in trainer._metrics["train"].items()}
    return {"rollouts": list(SEEN), "logged": logged}


def perfect(**options):
    """Each task is played as the teacher grouped its calls, and then with one call a response."""
    teacher = iter(lines("teacher/episodes.jsonl"))
    trainer = trainer_for(None, config(), **options)
    for row in trainer.train_dataset:
        turns = next(teacher)["turns"]
        both = iter([turns, [[call] for turn in turns for call in turn]])
        trainer.scripts = lambda _, both=both: next(both)
        trainer._generate_and_score_completions([row, row])
    return list(SEEN)


def train():
    """The page's own warm-up and command."""
    exec(GIVEN["warm_up"], {})
    SEEN.clear()
    trl.GRPOTrainer, sys.argv = Watched, GIVEN["command"]
    runpy.run_path(sys.argv[0], run_name="__main__")
    before, after = (
        AutoModelForCausalLM.from_pretrained(n).state_dict() for n in ("warm", "trained")
    )
    changed = [not torch.equal(before[name], after[name]) for name in before]
    return {"rollouts": list(SEEN), "changed": changed}


def with_curriculum(**more):
    """Only easy meetings have mixed outcomes, as the script answers every other one."""
    number = count()

    def scripts(row):
        if next(number) % 2 or "easy" not in row["level"]:
            return []
        spec = json.loads(row["episode"])
        (generated,) = CLIENT.generate(spec["generator"], start=spec["index"])
        best = generated.solution.best_proposals[0].model_dump_json(exclude_computed_fields=True)
        return [[{"tool": "submit_window", "arguments": best}]]

    curriculum = slotproof.Curriculum(["meeting:medium", "meeting:easy"])
    settings = config(output_dir="picked", max_completion_length=1024, save_steps=6, **more)
    trainer = trainer_for(scripts, settings, curriculum=curriculum, num_eval=1)
    trainer.train(resume_from_checkpoint=settings.resume_from_checkpoint)
    return {"rollouts": list(SEEN), "weights": curriculum.weights(), **curriculum.state_dict()}


def refusal(settings, **options):
    try:
        grpo_arguments(settings, **options)
    except slotproof.SlotproofError as error:
        return str(error)


def render_all(tokenizer):
    """Of each template that takes tools, what it leaves out of a transcript or mangles."""
    faults = {}
    rows = datasets.load_dataset("json", data_files="transformers.jsonl", split="train")
    for path in sorted(TEMPLATES.glob("*.jinja")):
        tokenizer.chat_template = path.read_text()
        tokenizer.bos_token = END
        try:
            if not supports_tool_calling(tokenizer):
                continue
            faults[path.stem] = [fault for row in rows for fault in _faults(tokenizer, row)]
        except Exception as error:
            faults[path.stem] = [repr(error)]
    return faults


def _faults(tokenizer, row):
    text = tokenizer.apply_chat_template(row["messages"], tools=row["tools"], tokenize=False)
    position = 0
    for message in row["messages"]:
        expected = []
        if message["role"] == "tool":
            expected = [json.loads(message["content"])["tool"], "tool_calls_remaining"]
        for call in message.get("tool_calls", ()):
            arguments = call["function"]["arguments"]
            expected = [call["function"]["name"], *sorted(arguments)[:1]]
            if arguments and json.dumps(json.dumps(arguments)) in text:
                yield "encodes arguments twice"
        for each in expected:
            if (found := text.find(each, position)) < 0:
                yield f"lacks {each}"
            position = max(position, found)


def through_tables():
    """Each file as rows, after `datasets`, and after a Parquet file."""
    kept = {}
    for name in GIVEN["tables"]:
        loaded = datasets.load_dataset("json", data_files=f"{name}.jsonl", split="train")
        loaded.to_parquet(f"{name}.parquet")
        parquet = datasets.load_dataset("parquet", data_files=f"{name}.parquet", split="train")
        parquet.to_json(f"{name}.again.jsonl")
        kept[name] = {"datasets": list(loaded), "parquet": list(parquet)}
        kept[name]["saved"] = f"{name}.again.jsonl"
        if name != "tasks":
            kept[name]["arrow"] = pyarrow.json.read_json(f"{name}.jsonl").to_pylist()
    grades = {}
    for name, forms in kept.items():
        for form, rows in forms.items():
            files = (
                ("tasks.jsonl", rows) if name in GIVEN["transcripts"] else (rows, "openai.jsonl")
            )
            records = CLIENT.grade(
                *files, settings={"max_turns": "auto", "tool_set": "core"}
            ).records
            grades[f"{name} {form}"] = [
                [each["task_digest"], each["reward"]] for each in records if "task_digest" in each
            ]
    return grades


def bonus(completions, **_):
    return [0.5] * len(completions)


def fault():
    """An error that is neither the model's nor an outage."""
    with mock.patch.object(slotproof.AgentHandle, "turn", side_effect=KeyError("a bug")):
        try:
            play([[LOOK]], [[LOOK]], **ONE)
        except KeyError as error:
            return repr(error)


def outage():
    """The oracle dies in the middle of one batch, and stays dead."""
    later = trainer_for(lambda _: [[BEST]], config(), **ONE)
    kill = partial(os.kill, GIVEN["oracle_pid"], signal.SIGKILL)
    scripts = [[BEST]], [[WORSE]], [[LOOK], kill, [BEST], [BEST]]
    first = play(*scripts, reward_funcs=[bonus], **ONE)
    with mock.patch("slotproof_trl._rewards._MAX_FAILED_BATCHES", 2):
        try:
            for _ in range(2):
                later._generate_and_score_completions([later.train_dataset[0]] * 2)
        except slotproof.SlotproofError as error:
            return first | {"later": SEEN[3:], "stop": str(error)}


datasets.disable_progress_bars()
torch.set_num_threads(1)
SEEN = []
CLIENT = slotproof.Client()
TOKENIZER = make_tiny_model()
LOOK, BEST, WORSE = GIVEN["look"], GIVEN["best"], GIVEN["worse"]
UNKNOWN = {"tool": "no_such_tool", "arguments": "{}"}
BAD = {"tool": "submit_window", "arguments": '{"self": 1}'}
ONE = {"tasks": "one.jsonl"}
LATE = [lambda: time.sleep(2.5), [BEST]]
STEPS = {
    "train": train,
    "mix": lambda: perfect(**GIVEN["mix"]),
    "file": lambda: perfect(tasks="tasks.jsonl"),
    "loop": lambda: play(
        [[LOOK, LOOK], [BEST, WORSE], [LOOK]], [[UNKNOWN], [BAD], [WORSE], [BEST]], [], **ONE
    ),
    "budget": lambda: play([[LOOK], [LOOK], [BEST]], [[LOOK, LOOK, BEST]], max_turns=2, **ONE),
    "idle": lambda: play([], LATE, idle_timeout_seconds=2, **ONE),
    "curriculum": lambda: with_curriculum(max_steps=12),
    "resumed": lambda: with_curriculum(
        max_steps=13,
        resume_from_checkpoint="picked/checkpoint-12",
        eval_strategy="epoch",
        per_device_eval_batch_size=2,
    ),
    "refusals": lambda: [
        refusal(config(max_completion_length=512)),
        refusal(config(max_tool_calling_iterations=3)),
        refusal(config(remove_unused_columns=True)),
        refusal(config(), mix="meting"),
        refusal(config(), max_turn=3),
        refusal(config(), reward_funcs=["a-model"]),
        refusal(config(), curriculum=slotproof.Curriculum([1]), **ONE),
        refusal(config(eval_strategy="epoch"), **ONE),
    ],
    "templates": lambda: render_all(TOKENIZER),
    "tables": through_tables,
    "page": lambda: exec(GIVEN["page"], names := {}) or len(names["arguments"]["train_dataset"]),
    "fault": fault,
    "outage": outage,
}
Path("results.json").write_text(json.dumps({step: run() for step, run in STEPS.items()}))
