/** The files that `taskflow init` writes. They work in ESM and CommonJS projects alike. */

export const STARTER_DAG_ID = "hello";

const CONFIG = `import { defineConfig } from "taskflow-ts";

export default defineConfig({
  dags: "dags/**/*.ts",
  pools: {
    greeters: { slots: 2, description: "At most two greetings at a time" },
  },
});
`;

const DAG = `import { context, dag, task, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";

const HelloParams = z.object({ greeting: z.string().default("Hello") });

@dag({ id: "${STARTER_DAG_ID}", description: "Greets everyone, then counts.", params: HelloParams })
export class Hello {
  // A task is an ordinary method, and may run any code.
  @task()
  listNames() {
    return ["Ada", "Grace", "Edsger"];
  }

  @task({ pool: "greeters", retries: 2, retryDelay: "1s" })
  greet({ greeting, name }: { greeting: string; name: string }) {
    const line = \`\${greeting}, \${name}!\`;
    context().log.info(line);
    return line;
  }

  @task()
  summarise(lines: string[]) {
    return { count: lines.length, lines };
  }

  // The compiler reads this method to find the graph. Here a call gives a reference to a future result.
  flow(this: Flow<Hello>, params: Params<typeof HelloParams>) {
    const names = this.listNames();
    const lines = this.greet.partial({ greeting: params.greeting }).expand({ name: names });
    return this.summarise(lines);
  }
}
`;

/** Node 20 lacks `Object.groupBy`, the methods of sets and more, so there the build should refuse them. */
const tsconfig = (nodeMajor: number): string => `{
  "compilerOptions": {
    "target": "es2023",
    "lib": ${nodeMajor < 22 ? '["es2023", "esnext.decorators", "esnext.disposable"]' : '["esnext"]'},
    "module": "preserve",
    "moduleResolution": "bundler",
    "types": ["node"],
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true
  },
  "include": ["**/*", ".taskflow/build/types.d.ts"]
}
`;

/** By path from the project's root. */
export function starterFiles(nodeMajor: number): Record<string, string> {
  return { "taskflow.config.ts": CONFIG, "dags/hello.ts": DAG, "tsconfig.json": tsconfig(nodeMajor) };
}
