import type { DagDetail } from "@taskflow/server/api/types";
import { apiQuery, queryClient, useApi } from "../api/queries.js";
import { Notice } from "../components/feedback.js";
import { useSchemaForm, type SchemaForm } from "../forms/schema-form.js";

const sameParams = (a: DagDetail, b: DagDetail): boolean => JSON.stringify(a.params) === JSON.stringify(b.params);

/** A DAG as the server has it now, whatever the cache holds. */
export function fetchDag(dagId: string): Promise<DagDetail> {
  return queryClient.fetchQuery({ ...apiQuery("getDag", { dagId }), staleTime: 0 });
}

/** The form for a DAG's params. It follows changes to the source, and sends nothing under defaults that it did not show. */
export function useParamsForm(opened: DagDetail, given?: unknown): SchemaForm {
  const dag = useApi("getDag", { dagId: opened.dagId }).data ?? opened;
  const form = useSchemaForm("params", dag.params, given);
  return {
    render: (errors) => (
      <>
        {!sameParams(dag, opened) && (
          <Notice tone="warning">The DAG's params changed while this was open. The form now shows the new ones.</Notice>
        )}
        {form.render(errors)}
      </>
    ),
    async send(act) {
      if (sameParams(dag, await fetchDag(dag.dagId))) return form.send(act);
      throw new Error(
        "Nothing was started, because the params have just changed. Check them, and send the form again.",
      );
    },
  };
}
