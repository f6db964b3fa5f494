// BullMQ flows on Redis or PostgreSQL, with the producer and one worker in this process.
// Finished jobs are kept, so every result stays recorded.
import { FlowProducer, Worker, createPostgresBackend } from "bullmq";
import { AT_ONCE, measure, WAIT, workload } from "./protocol.mjs";
import { call, pause, range, step, sum } from "./work.mjs";

const { PG_URL, REDIS_PORT } = process.env;
const backend = PG_URL ? createPostgresBackend : undefined;
const connection = PG_URL
  ? { connectionString: PG_URL, max: 10, migrate: true }
  : { host: "127.0.0.1", port: Number(REDIS_PORT) };

const queueName = "tasks";
const flows = new FlowProducer({ connection }, backend);
const node = (name, data, children) => ({ name, queueName, data, children });
const inputs = async (job) => Object.values(await job.getChildrenValues());

const handlers = {
  first: () => 1,
  increment: async (job) => (await inputs(job))[0] + 1,
  list: async (job) => {
    const items = range(job.data.n);
    await flows.add(
      node(
        "total",
        { slot: 0 },
        items.map((x) => node("double", { x })),
      ),
    );
    return items;
  },
  async step(job) {
    const [sofar = [0, 0]] = await inputs(job);
    if (workload === "logged") await job.log(`Step ${sofar[0]}`);
    return step(sofar);
  },
  double: (job) => (workload in WAIT ? pause(WAIT[workload], job.data.x) : 2 * job.data.x),
  total: async (job) => sum(await inputs(job)),
  extract: (job) => job.data.x,
  transform: async (job) => 2 * (await inputs(job))[0],
  load: async (job) => (await inputs(job))[0] + 1,
  async pipelineExtract(job) {
    const { x } = job.data;
    await job.log(`Listing ${x}`);
    const ids = await call(`/list/${x}`);
    const items = ids.map((id) => node("pipelineItem", { id }));
    await flows.add(node("pipelineCallback", { slot: x }, [node("pipelineLoad", {}, items)]));
    return ids;
  },
  async pipelineItem(job) {
    await job.log(`Fetching ${job.data.id}`);
    return call(`/item/${job.data.id}`);
  },
  async pipelineLoad(job) {
    const items = await inputs(job);
    await job.log(`Loading ${items.length}`);
    return call(`/load/${sum(items)}`);
  },
  async pipelineCallback(job) {
    await call(`/done/${job.id}`);
    return (await inputs(job))[0];
  },
};
const isChain = ["chain", "steps", "logged"].includes(workload);
const concurrency = AT_ONCE[workload] ?? (isChain ? 1 : PG_URL ? 10 : 100);
const worker = new Worker(queueName, async (job) => handlers[job.name](job), { connection, concurrency }, backend);
worker.on("failed", (_job, error) => {
  throw error;
});

// Submits the flows and waits for their last jobs (those with a slot) to be recorded as completed.
async function submit(trees) {
  const results = [];
  let left = trees.length;
  const finished = new Promise((resolve) => {
    worker.removeAllListeners("completed").on("completed", (job, value) => {
      if (job.data.slot === undefined) return;
      results[job.data.slot] = value;
      if (--left === 0) resolve(results);
    });
  });
  await flows.addBulk(trees);
  return finished;
}

async function chainOf(n, first, next) {
  let tree = node(first, {});
  for (let i = 1; i < n; i++) tree = node(next, {}, [tree]);
  tree.data.slot = 0;
  return (await submit([tree]))[0];
}
const steps = (n) => chainOf(n, "step", "step");
const fanout = async (n) => (await submit([node("list", { n })]))[0];

await measure({
  chain: (n) => chainOf(n, "first", "increment"),
  steps,
  logged: steps,
  fanout,
  waits: fanout,
  sharedWaits: fanout,
  pipeline: (n) => submit(range(n).map((x) => node("pipelineExtract", { x }))),
  runs: (n) =>
    submit(range(n).map((x) => node("load", { slot: x }, [node("transform", {}, [node("extract", { x })])]))),
});
await Promise.all([worker.close(), flows.close()]);
