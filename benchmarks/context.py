"""Counts the tokens of teachers' episodes. Run: ./run --in trl python -m benchmarks.context"""

import json
import math
import sys
import tempfile
from importlib import resources
from pathlib import Path
from statistics import median

from transformers import AutoTokenizer

import slotproof

PRESETS = ("easy", "medium", "hard", "expert")
PARTS = (
    *(f"{family}:{preset}" for family in ("meeting", "agenda", "workspace") for preset in PRESETS),
    *(f"workspace:{level}" for level in (1, 3, 5, 7, 10)),
)
TASKS = 20
SETTINGS = {"reward_mode": "shaped", "tool_set": "core"}


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.model_max_length = math.inf
    # SmolLM2's own template has no tools. Qwen2.5's marks messages in the same way.
    tokenizer.chat_template = (resources.files("trl") / "chat_templates/qwen2_5.jinja").read_text()

    def tokens(messages: object, tools: object) -> int:
        return len(tokenizer.apply_chat_template(messages, tools=tools, return_dict=False))

    print(
        "| Part | Episodes | Prompt | Completion, median | Completion, most |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as folder, slotproof.local() as client:
        for part in sys.argv[1:] or PARTS:
            chat = Path(folder, "chat.jsonl")
            source = {"mix": part, "split": "train"}
            client.evaluate(
                None, source, count=TASKS, settings=SETTINGS, chat=chat, chat_format="transformers"
            )
            rows = [json.loads(line) for line in chat.read_text().splitlines()]
            prompts = [tokens(row["messages"][:1], row["tools"]) for row in rows]
            wholes = [tokens(row["messages"], row["tools"]) for row in rows]
            rest = [whole - prompt for whole, prompt in zip(wholes, prompts, strict=True)]
            figures = (f"{round(n, -2):,.0f}" for n in (median(prompts), median(rest), max(rest)))
            print(f"| `{part}` | {len(rows)} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
