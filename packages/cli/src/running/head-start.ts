import { findProject, launch, type Launched, type Project } from "@taskflow/runtime/api";

export interface HeadStart {
  project: Project;
  spare: Launched;
}

/** Finds the project and starts its first worker process. This module loads almost nothing. */
export function headStart(manifest?: string): HeadStart {
  const project = findProject(process.cwd(), manifest);
  return { project, spare: launch(project.root) };
}
