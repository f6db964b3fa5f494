// The HTTP service that the pipeline calls. Each answer takes 20 ms, and /callbacks says how many runs have reported.
import { createServer } from "node:http";
import { range } from "./work.mjs";

const reported = new Set();
const ANSWERS = {
  list: (x) => range(10).map((i) => Number(x) + i),
  item: (id) => 2 * id,
  load: (total) => Number(total) + 1,
  done: (run) => reported.add(run).size,
};
const server = createServer(({ url }, response) => {
  const [, name, value] = url.split("/");
  if (name === "callbacks") response.end(String(reported.size));
  else setTimeout(() => response.end(JSON.stringify(ANSWERS[name](value))), 20);
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
