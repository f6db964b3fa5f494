import { Component, type ReactNode } from "react";
import { Failure } from "../components/feedback.js";

interface Props {
  path: string;
  children: ReactNode;
}

interface State {
  path: string;
  error: Error | undefined;
}

/** Keeps the navigation working when a view throws, and tries again at the next path. */
export class Boundary extends Component<Props, State> {
  override state: State = { path: this.props.path, error: undefined };

  static getDerivedStateFromError(error: Error): Partial<State> {
    return { error };
  }

  static getDerivedStateFromProps({ path }: Props, state: State): State | null {
    return path === state.path ? null : { path, error: undefined };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Failure error={error} retry={() => location.reload()} /> : this.props.children;
  }
}
