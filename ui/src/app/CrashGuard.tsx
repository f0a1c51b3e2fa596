import { Component, type ReactNode } from "react";
import { Failure } from "../components/States";

/** Keeps the top bar when a page fails, as it does if the server was upgraded under an open tab. */
export class CrashGuard extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    return this.state.error ? (
      <Failure error={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}
