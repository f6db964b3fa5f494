import type { Pool, SlotHolder, Waiter } from "@taskflow/server/api/types";
import { Gauge, Pencil, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi, useAllowed } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, textOf } from "../components/dialog.js";
import { Empty, Loaded } from "../components/feedback.js";
import { InputField } from "../components/field.js";
import { DagLink, InstanceLink, RunLink } from "../components/links.js";
import { Page } from "../components/page.js";
import { StateBadge } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Duration, NONE } from "../components/time.js";
import { formatDuration, formatNumber, plural } from "../lib/format.js";
import { useSearchFields } from "../lib/location.js";
import { placeUrl, withSearch } from "../lib/urls.js";
import { RowActions } from "./row-actions.js";
import { Usage } from "./usage.js";

/** The server would name this limit in milliseconds. */
const LONGEST_WINDOW_S = Math.floor(Number.MAX_SAFE_INTEGER / 1000);

const formatRate = ({ limit, per }: NonNullable<Pool["rate"]>): string =>
  `${formatNumber(limit)} per ${formatDuration(per)}`;

function PoolDialog({ pool }: { pool?: Pool }): ReactNode {
  const submit = async (form: FormData, edited: (name: string) => boolean): Promise<string> => {
    const name = pool?.name ?? textOf(form, "name").trim();
    const [resized, described] = [!pool || edited("slots"), edited("description")];
    const [limit, seconds] = [textOf(form, "rate.limit"), textOf(form, "rate.per")];
    const rate = limit === "" ? null : { limit: Number(limit), per: Math.round(Number(seconds) * 1000) };
    const rated = edited("rate.limit") || edited("rate.per");
    await call("setPool", {
      name,
      ...(rated && { rate }),
      ...(resized && { slots: Number(textOf(form, "slots")) }),
      ...(described && { description: textOf(form, "description") }),
      expected: pool
        ? {
            ...(resized && { slots: pool.slots }),
            ...(rated && { rate: pool.rate }),
            ...(described && { description: pool.description }),
          }
        : null,
    });
    return `Saved ${name}`;
  };
  const hint = pool?.declared
    ? "This lasts until the pool's entry in the config file changes."
    : "With 0, no task of the pool starts.";
  return (
    <FormDialog title={pool ? `Edit ${pool.name}` : "Add a pool"} verb="Save" submit={submit}>
      {(errors) => (
        <>
          <InputField
            label="Name"
            name="name"
            required
            readOnly={pool !== undefined}
            defaultValue={pool?.name}
            error={errors.get("name")}
          />
          <InputField
            label="Slots"
            name="slots"
            type="number"
            min={0}
            required
            defaultValue={pool?.slots ?? 1}
            hint={hint}
            error={errors.get("slots")}
          />
          <InputField
            label="Rate"
            name="rate.limit"
            type="number"
            min={1}
            defaultValue={pool?.rate?.limit ?? ""}
            hint="The most attempts that start in any window. Leave it empty for no limit."
            error={errors.get("rate.limit")}
          />
          <InputField
            label="Window in seconds"
            name="rate.per"
            type="number"
            min={0.001}
            max={LONGEST_WINDOW_S}
            step={0.001}
            required
            defaultValue={(pool?.rate?.per ?? 1000) / 1000}
            error={errors.get("rate.per")}
          />
          <InputField
            label="Description"
            name="description"
            defaultValue={pool?.description ?? ""}
            error={errors.get("description")}
          />
        </>
      )}
    </FormDialog>
  );
}

const poolUrl = ({ name }: Pool): string => withSearch("/pools", { name });

const POOLS: Column<Pool>[] = [
  {
    title: "Pool",
    width: "1.4fr",
    cell: (pool) => (
      <>
        <Link className="name clip" href={poolUrl(pool)}>
          {pool.name}
        </Link>
        {pool.declared && (
          <span className="tag wide-only" title="Declared in the config file">
            config
          </span>
        )}
      </>
    ),
  },
  { title: "Slots in use", width: "1.6fr", cell: (pool) => <Usage used={pool.used} of={pool.slots} /> },
  {
    title: "Waiting",
    width: 110,
    optional: true,
    cell: ({ waiting }) =>
      waiting ? (
        <span className="tag" data-tone="warning">
          {plural(waiting, "instance")}
        </span>
      ) : (
        NONE
      ),
  },
  { title: "Rate", width: 130, optional: true, cell: ({ rate }) => (rate ? formatRate(rate) : NONE) },
  {
    title: "Description",
    width: "2fr",
    optional: true,
    cell: ({ description }) => <Clipped className="muted" text={description} />,
  },
  {
    title: "Actions",
    width: 66,
    actions: true,
    cell: (pool) => (
      <RowActions
        name={pool.name}
        editor={<PoolDialog pool={pool} />}
        remove={pool.name === "default_pool" ? undefined : () => call("deletePool", { name: pool.name })}
        warning="A run whose tasks need this pool will be refused."
      />
    ),
  },
];

const USERS: Column<SlotHolder | Waiter>[] = [
  { title: "State", width: 96, cell: (user) => <StateBadge state={"slots" in user ? "running" : "queued"} /> },
  { title: "Task", width: "1fr", cell: (user) => <InstanceLink place={user} /> },
  { title: "DAG", width: "1fr", optional: true, cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Run", width: "1fr", optional: true, cell: ({ runId }) => <RunLink runId={runId} /> },
  {
    title: "Use",
    width: 150,
    cell: (user) =>
      "slots" in user ? (
        <span>
          {plural(user.slots, "slot")} for <Duration from={user.startedAt} to={null} />
        </span>
      ) : (
        `${plural(user.instances, "instance")} waiting`
      ),
  },
];

function Holders({ name }: { name: string }): ReactNode {
  const admin = useAllowed("admin");
  return (
    <Loaded query={useApi("getPool", { name })}>
      {(pool) => (
        <Page
          title={name}
          trail={[["Pools", "/pools"]]}
          summary={
            <>
              <Clipped text={pool.description} />
              <span>
                {formatNumber(pool.used)} of {plural(pool.slots, "slot")} in use, {plural(pool.waiting, "instance")}{" "}
                waiting
              </span>
              {pool.rate && <span>Rate {formatRate(pool.rate)}</span>}
            </>
          }
          actions={
            admin && (
              <Button icon={Pencil} onClick={() => openDialog(<PoolDialog pool={pool} />)}>
                Edit
              </Button>
            )
          }
        >
          <Table
            label="Holders and waiters"
            columns={USERS}
            rows={[...pool.holders, ...pool.waiters]}
            href={placeUrl}
            empty={
              <Empty icon={Gauge} title="No slot is held">
                A task holds its slots only while it runs.
              </Empty>
            }
          />
        </Page>
      )}
    </Loaded>
  );
}

function Pools(): ReactNode {
  const add = useAllowed("admin") && (
    <Button className="primary" icon={Plus} onClick={() => openDialog(<PoolDialog />)}>
      Add a pool
    </Button>
  );
  return (
    <Page title="Pools" summary="Limits on how many tasks run at once, across all runs." actions={add}>
      <Loaded query={useApi("listPools", {})}>
        {({ items }) => (
          <Table
            label="Pools"
            columns={POOLS}
            rows={items}
            rowKey={poolUrl}
            rowHeight={44}
            href={poolUrl}
            empty={<Empty icon={Gauge} title="No pools" />}
          />
        )}
      </Loaded>
    </Page>
  );
}

/** The pools, or who holds and awaits the slots of one. */
export function PoolsPage(): ReactNode {
  const { name } = useSearchFields();
  return name === undefined ? <Pools /> : <Holders name={name} />;
}
