import {
  AlarmClock,
  ArrowLeftRight,
  Boxes,
  Braces,
  Gauge,
  History,
  Plug,
  ScrollText,
  Server,
  Telescope,
  UserCheck,
  Workflow,
  type LucideIcon,
} from "lucide-react";
import type { ReactNode } from "react";
import { ConnectionsPage } from "../admin/connections.js";
import { ForecastPage } from "../admin/forecast.js";
import { PoolsPage } from "../admin/pools.js";
import { VariablesPage } from "../admin/variables.js";
import { WorkersPage } from "../admin/workers.js";
import { AssetsPage } from "../assets/assets-page.js";
import { ApprovalsPage } from "../browse/approvals.js";
import { AuditPage } from "../browse/audit.js";
import { SlaMissesPage } from "../browse/sla-misses.js";
import { XComsPage } from "../browse/xcoms.js";
import { DagListPage } from "../dags/dag-list.js";
import { RunsPage } from "../runs/run-list.js";

interface Section {
  title?: string;
  /** A `global` page is only for those who may see all DAGs. */
  pages: { path: string; title: string; icon: LucideIcon; view: () => ReactNode; global?: true }[];
}

/** The pages of the sidebar. An entry here is both a link and a route. */
export const SECTIONS: Section[] = [
  {
    pages: [
      { path: "/", title: "DAGs", icon: Workflow, view: DagListPage },
      { path: "/runs", title: "Runs", icon: History, view: RunsPage },
      { path: "/approvals", title: "Approvals", icon: UserCheck, view: ApprovalsPage },
    ],
  },
  {
    title: "Browse",
    pages: [
      { path: "/xcoms", title: "XComs", icon: ArrowLeftRight, view: XComsPage },
      { path: "/sla-misses", title: "SLA misses", icon: AlarmClock, view: SlaMissesPage },
      { path: "/assets", title: "Assets", icon: Boxes, view: AssetsPage },
      { path: "/audit", title: "Audit log", icon: ScrollText, view: AuditPage, global: true },
    ],
  },
  {
    title: "Admin",
    pages: [
      { path: "/pools", title: "Pools", icon: Gauge, view: PoolsPage },
      { path: "/forecast", title: "Forecast", icon: Telescope, view: ForecastPage, global: true },
      { path: "/variables", title: "Variables", icon: Braces, view: VariablesPage, global: true },
      { path: "/connections", title: "Connections", icon: Plug, view: ConnectionsPage, global: true },
      { path: "/workers", title: "Workers", icon: Server, view: WorkersPage },
    ],
  },
];
