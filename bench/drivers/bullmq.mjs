// BullMQ flows on Redis or PostgreSQL, with the producer and one worker in this process.
// Finished jobs are kept, so every result stays recorded.
import { FlowProducer, Worker, createPostgresBackend } from "bullmq";
import { measure, range, sum, workload } from "./protocol.mjs";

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
  double: (job) => 2 * job.data.x,
  total: async (job) => sum(await inputs(job)),
  extract: (job) => job.data.x,
  transform: async (job) => 2 * (await inputs(job))[0],
  load: async (job) => (await inputs(job))[0] + 1,
};
const concurrency = workload === "chain" ? 1 : PG_URL ? 10 : 100;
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

await measure({
  async chain(n) {
    let tree = node("first", {});
    for (let i = 1; i < n; i++) tree = node("increment", {}, [tree]);
    tree.data.slot = 0;
    return (await submit([tree]))[0];
  },
  fanout: async (n) => (await submit([node("list", { n })]))[0],
  runs: (n) =>
    submit(range(n).map((x) => node("load", { slot: x }, [node("transform", {}, [node("extract", { x })])]))),
});
await Promise.all([worker.close(), flows.close()]);
