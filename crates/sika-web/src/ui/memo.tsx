import { Component, type ComponentType } from "preact";

/** A component that its parent draws again only with other props. */
export function memo<Props extends object>(Inner: ComponentType<Props>) {
  return class extends Component<Props> {
    override shouldComponentUpdate(next: Props) {
      return (Object.keys(next) as (keyof Props)[]).some((key) => next[key] !== this.props[key]);
    }

    render() {
      return <Inner {...(this.props as Props)} />;
    }
  };
}
