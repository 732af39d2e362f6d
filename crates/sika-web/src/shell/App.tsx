import "./shell.css";
import { useEffect } from "preact/hooks";
import { isSignedOut } from "../api/http";
import { ChatPage } from "../chat/ChatPage";
import { Welcome } from "../chat/Welcome";
import { path } from "../router";
import { Dialog } from "../ui/dialog";
import { Loaded, lazy, useLoad } from "../ui/states";
import { report, Toasts } from "../ui/toast";
import { drawer, isSidebarShown, useShortcuts } from "./layout";
import { Sidebar } from "./Sidebar";
import { loadAgents, loadSession, models } from "./session";

const SignIn = lazy(() => import("./SignIn"));
const Setup = lazy(() => import("../settings/Setup"));
const Settings = lazy(() => import("../settings/Settings"));

export function App() {
  const session = useLoad(loadSession);
  return (
    <>
      {isSignedOut.value ? <SignIn /> : <Loaded from={session}>{() => <Workspace />}</Loaded>}
      <Dialog />
      <Toasts />
    </>
  );
}

function Workspace() {
  useShortcuts();
  useEffect(() => void loadAgents().catch(report), []);
  return (
    <div class="app">
      {isSidebarShown.value && <Sidebar />}
      <main inert={drawer.value}>
        <Screen />
      </main>
    </div>
  );
}

function Screen() {
  const [, section, id = ""] = path.value.split("/");
  if (section === "chat") return <ChatPage key={id} thread={decodeURIComponent(id)} />;
  if (section === "settings") return <Settings screen={id} />;
  return models.value.length ? <Welcome /> : <Setup />;
}
