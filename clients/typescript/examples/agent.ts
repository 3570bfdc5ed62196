// Plays three meeting episodes on running services, and prints each result as a line of JSON.

import { randomUUID } from "node:crypto";

import { ConnectError, connect, type Services } from "slotproof";

type Call = [tool: string, args: object];

interface Calendar {
  days: { day_index: number; busy_windows: { start: string; end: string }[] }[];
}

interface Verdict {
  valid?: boolean;
  score?: number;
}

/** Reads the calendars, has some free windows scored, and submits the best of them. */
async function play(env: Services["env"], episodeToken: string): Promise<void> {
  async function turn<Reply>(calls: Call[]): Promise<Reply[]> {
    const { replies } = await env.takeTurn({
      episodeToken,
      requestId: randomUUID(),
      calls: calls.map(([tool, args]) => ({ tool, argumentsJson: JSON.stringify(args) })),
    });
    return replies.map((reply) => JSON.parse(reply.contentJson));
  }

  const task = readPrompt((await env.listTools({ episodeToken })).prompt);
  const calendars = await turn<Calendar>([
    ["check_room_availability", { room_id: task.room, day_index: -1 }],
    ...task.required.map((id): Call => [
      "check_attendee_calendar",
      { attendee_id: id, day_index: -1 },
    ]),
  ]);

  const free = [];
  for (let day = 0; day <= task.lastDay; day++) {
    const busy = calendars.flatMap((calendar) => calendar.days[day]?.busy_windows ?? []);
    for (let start = task.opens; start + task.minutes <= task.closes; start += 30) {
      const [from, to] = [clock(start), clock(start + task.minutes)];
      if (busy.some((window) => window.start < to && from < window.end)) continue;
      free.push({
        day_index: day,
        start_time_utc: from,
        duration_minutes: task.minutes,
        room_id: task.room,
      });
    }
  }

  const stride = Math.ceil(free.length / Math.max(task.checks, 1));
  const tried = free.filter((_, place) => place % stride === 0);
  const verdicts = await turn<Verdict>(tried.map((window) => ["check_proposal", window]));
  const scores = verdicts.map((verdict) => (verdict.valid ? (verdict.score ?? 0) : -1));
  const best = tried[scores.indexOf(Math.max(...scores))];
  if (best) await turn([["submit_window", best]]);
}

function readPrompt(prompt: string) {
  const number = (pattern: RegExp) => Number(pattern.exec(prompt)?.[1]);
  const listed: { attendee_id?: string; required?: boolean; room_id?: string }[] = prompt
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
  return {
    minutes: number(/^Duration: (\d+)/m),
    lastDay: number(/^Days: 0 to (\d+)/m),
    opens: 60 * number(/^Search hours: (\d+)/m),
    closes: 60 * number(/^Search hours: \S+ to (\d+)/m),
    checks: number(/and (\d+) score check/),
    required: listed.filter((entry) => entry.required).map((entry) => entry.attendee_id),
    room: listed.find((entry) => entry.room_id)?.room_id,
  };
}

function clock(minutes: number): string {
  const parts = [Math.floor(minutes / 60), minutes % 60];
  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

try {
  const operator = connect().env;
  // The agent gets its episode's token, and never the operator's.
  const agent = connect({ token: "" }).env;
  for (const index of [0n, 1n, 2n]) {
    const opened = await operator.createEpisode({
      requestId: randomUUID(),
      source: { case: "generator", value: { difficulty: "easy" } },
      index,
    });
    await play(agent, opened.episodeToken);
    const { episode } = await operator.endEpisode({ episodeId: opened.episode?.episodeId });
    console.log(
      JSON.stringify({
        episode_id: episode?.episodeId,
        end_reason: episode?.endReason,
        // A failed episode has no reward, which is not the same as 0.
        reward: episode?.reward ?? null,
        optimum: episode?.metrics.oracle_optimal_score,
      }),
    );
  }
} catch (error) {
  if (!(error instanceof ConnectError)) throw error;
  console.error(`${error.message}\nCheck that \`slotproof serve\` runs, and $SLOTPROOF_TOKEN.`);
  process.exitCode = 1;
}
