import "./ui/theme.css";
import "./ui/controls.css";
import { render } from "preact";
import { App } from "./shell/App";

render(<App />, document.body);
