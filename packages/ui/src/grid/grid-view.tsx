import type { Graph, GraphTask, GridRun, RunState } from "@taskflow/server/api/types";
import { ChevronLeft, ChevronRight, History } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { Button, Select } from "../components/controls.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { DateFilter, matches, TextFilter } from "../components/filters.js";
import { hereWith, oneOf, useSearchFields } from "../lib/location.js";
import { navigate } from "../lib/prefix.js";
import { RUN_STATE_OPTIONS } from "../lib/states.js";
import type { Search } from "../lib/urls.js";
import { FoldAll, useFolding } from "../tasks/folding.js";
import { useSelector } from "../tasks/selection.js";
import { visibleNodes } from "../tasks/tree.js";
import { Grid } from "./grid.js";

const LIMITS = [
  ["25", "25 runs"],
  ["50", "50 runs"],
  ["100", "100 runs"],
] as const;

/** Adds the tasks that only older builds had, so that a failure in one is not hidden. */
function useFormerTasks(graph: Graph, runs: GridRun[] | undefined): Graph {
  const known = useMemo(() => new Set([...graph.tasks, ...graph.groups].map(({ id }) => id)), [graph]);
  const older = runs?.filter((run) => run.build !== graph.build) ?? [];
  const former = JSON.stringify([
    ...new Set(older.flatMap((run) => Object.keys(run.states).filter((id) => !known.has(id)))),
  ]);
  return useMemo(() => {
    const tasks = (JSON.parse(former) as string[]).map((id): GraphTask => ({
      id,
      group: null,
      kind: "task",
      role: null,
      mapped: false,
      depth: 0,
      reads: [],
    }));
    return { ...graph, tasks: [...graph.tasks, ...tasks] };
  }, [graph, former]);
}

/** A DAG's runs by its tasks, with filters and paging. */
export function GridView({ graph }: { graph: Graph }): ReactNode {
  const { state, runs: wanted, before, find, to } = useSearchFields();
  const limit = oneOf(wanted, ["25", "50", "100"]);
  const query = useApi(
    "getGrid",
    { dagId: graph.dagId, state: state as RunState | undefined, to, limit: Number(limit), cursor: before },
    { keep: true },
  );
  const folding = useFolding(useFormerTasks(graph, query.data?.items), useSelector().selection?.taskId);
  const rows = useMemo(() => {
    if (!find) return visibleNodes(folding.tree.roots, folding.open);
    const found = [...folding.tree.byId.values()].filter((node) => node.task && matches(find, node.id));
    return found.map((node) => ({ ...node, label: node.id, depth: 0 }));
  }, [folding, find]);
  const show = (changes: Search): void => navigate(hereWith({ before: undefined, ...changes }));
  return (
    <>
      <div className="toolbar grid-toolbar">
        <TextFilter name="find" label="Find a task" />
        <Select
          label="Run state"
          value={state ?? ""}
          options={RUN_STATE_OPTIONS}
          onChange={(state) => show({ state: state || undefined })}
        />
        <span className="wide-only">
          <DateFilter label="Up to the logical date" value={to} onChange={(to) => show({ to })} />
        </span>
        <span className="wide-only">
          <Select label="Number of runs" value={limit} options={LIMITS} onChange={(runs) => show({ runs })} />
        </span>
        <span className="row push grid-paging">
          {before && (
            <Button className="compact" icon={ChevronLeft} onClick={() => show({})}>
              Newest
            </Button>
          )}
          {query.data?.next && (
            <Button className="compact" onClick={() => show({ before: query.data.next! })}>
              Older
              <ChevronRight />
            </Button>
          )}
        </span>
      </div>
      <Loaded query={query}>
        {({ items }) => {
          if (items.length > 0)
            return rows.length > 0 || !find ? (
              <Grid runs={items} rows={rows} folding={folding} corner={<FoldAll folding={folding} />} />
            ) : (
              <NoMatches things="tasks" />
            );
          if (state ?? before ?? to) return <NoMatches things="runs" />;
          return (
            <Empty icon={History} title="No runs yet">
              Each run gets a column here. Trigger one, or run <code>taskflow run {graph.dagId}</code>.
            </Empty>
          );
        }}
      </Loaded>
    </>
  );
}
