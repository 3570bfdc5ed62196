"""Trains a model on Slotproof's episodes with GRPO. It takes every flag of TRL's GRPOConfig."""

from dataclasses import dataclass, field

from trl import GRPOConfig, GRPOTrainer, TrlParser

from slotproof import Curriculum, SlotproofError
from slotproof_trl import grpo_arguments


@dataclass
class Job:
    model: str = field(metadata={"help": "a name or a folder; its template must support tools"})
    mix: str | None = field(default=None, metadata={"help": "such as meeting:easy,workspace:1-3"})
    tasks: str | None = field(default=None, metadata={"help": "a task file, in place of a mix"})
    curriculum: list[str] | None = field(
        default=None, metadata={"help": "parts of a mix to pick from, in place of a mix"}
    )
    reward_mode: str = "shaped"


def main() -> None:
    job, config = TrlParser((Job, GRPOConfig)).parse_args_and_config()
    try:
        arguments = grpo_arguments(
            config,
            mix=job.mix,
            tasks=job.tasks,
            curriculum=Curriculum(job.curriculum) if job.curriculum else None,
            reward_mode=job.reward_mode,
        )
    except SlotproofError as error:
        raise SystemExit(f"slotproof: {error}") from None
    trainer = GRPOTrainer(job.model, **arguments)
    trainer.train(resume_from_checkpoint=config.resume_from_checkpoint)
    trainer.save_model()


if __name__ == "__main__":
    main()
