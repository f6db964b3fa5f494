import { openSync } from "node:fs";
import { messageOf } from "@taskflow/sdk/errors";
import { importFile } from "@taskflow/sdk/import-file";
import { enterBuild } from "../../../builds/enter.js";
import { runCall, type CallRequest } from "../../../worker/calls.js";
import { describeError } from "../../../worker/errors.js";
import { catchFaults } from "./faults.js";
import { Job } from "./job.js";
import { listen, send } from "./pipes.js";
import { type JobMessage, SAME_PARAMS, type Setup, type ToWorker } from "../protocol.js";
import { noteSigterm } from "./sigterm.js";
import { handOverSockets } from "./sockets.js";
import { mapStacks } from "./source-maps.js";
import { WorkerState } from "./state.js";

/** Makes this process a worker, which serves the supervisor at the other end of its channel. */
export function serveSupervisor(onSetUp: () => void): void {
  // A service manager may send SIGTERM to every process. The supervisor gets it too, and lets running tasks finish.
  process.on("SIGTERM", noteSigterm);
  let handle = (first: ToWorker): void => {
    try {
      handle = setUp(first as Setup);
      onSetUp();
      send({ type: "ready" });
    } catch (error) {
      send({ type: "dying", error: { name: "Error", message: `A task process could not start: ${messageOf(error)}` } });
      process.exit(1);
    }
  };
  listen((message) => handle(message));
  // Every DAG's file imports the SDK, and reports it if that fails. To begin now uses the wait for the supervisor.
  importFile("./index.js").catch(() => {});
}

function setUp(setup: Setup): (message: ToWorker) => void {
  Object.assign(process.env, setup.env);
  // Libraries pass these on to their threads, which refuse the flag that this process was launched with.
  process.execArgv = [];
  const state = new WorkerState(setup, enterBuild(setup.folder));
  const journal = openSync(setup.journal, "a");
  const jobs = new Map<number, Job>();
  let lastParams = SAME_PARAMS;
  mapStacks(setup.folder);
  catchFaults({
    onLeftover: () => state.spoil(),
    onExit: (reason) => send({ type: "dying", error: describeError(reason, state.around.mask) }),
  });
  handOverSockets();
  state.output.capture();

  /** The job that came last. */
  let latest: Promise<void> | undefined;

  async function runJob(message: JobMessage): Promise<void> {
    for (const run of message.runs) lastParams = run.params = run.params === SAME_PARAMS ? lastParams : run.params;
    if (message.follows) await latest;
    const job = new Job(state, message, journal);
    jobs.set(message.job, job);
    await job.run();
    jobs.delete(message.job);
  }

  async function call({ id, name, request }: Extract<ToWorker, { type: "call" }>): Promise<void> {
    state.begin();
    const reply = await runCall(state.around, name, request as CallRequest<typeof name>, (progress) => {
      send({ type: "progress", id, progress });
    });
    state.finish();
    send({ type: "reply", id, reply, closes: state.output.closes });
  }

  return (message) => {
    if (message.type === "job") latest = runJob(message);
    else if (message.type === "stop") jobs.get(message.job)?.stop(message.index, message.stop);
    else if (message.type === "call") void call(message);
    else if (message.type === "secrets") message.secrets.forEach(state.around.addSecret);
    else if (message.type === "ping") send({ type: "pong" });
  };
}
