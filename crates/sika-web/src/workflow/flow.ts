// A workflow or a plan, as the server tells it.

import type { Conversation } from "../chat/conversation";
import { t } from "../language";

export type Status = "running" | "waiting" | "retrying" | "stopped" | "failed" | "done";

export interface FlowStep {
  node: string;
  status: Status;
  input: unknown;
  output: unknown;
  error: string | null;
  cached: boolean;
  items_done: number;
  /** The threads of its sub-agents. */
  agents: string[];
  started_at: string;
  ended_at: string | null;
  until: string | null;
  checkpoint_id: string | null;
}

export interface Graph {
  nodes: { id: string; metadata?: { kind: string; description: string } }[];
  edges: { source: string; target: string; conditional: boolean; data?: string | null }[];
}

export interface Flow {
  /** Empty for the thread's own workflow. */
  id: string;
  name: string;
  graph: Graph;
  done: boolean;
  steps: FlowStep[];
  next: string[];
  finished: Record<string, number>;
}

export const isWorkflow = ({ runs }: Conversation) => runs.value.some((run) => run.kwargs.options?.is_workflow);

export const hasFlows = (conversation: Conversation) =>
  isWorkflow(conversation) ||
  conversation.messages.value.some(({ calls }) => calls.some(({ name }) => /^run_(plan|workflow)$/.test(name)));

/** That of its latest step, if it has had one. */
export function statusOf(flow: Flow, node: string): Status | undefined {
  const hasFinished = Object.hasOwn(flow.finished, node);
  return flow.steps.findLast((step) => step.node === node)?.status ?? (hasFinished ? "done" : undefined);
}

export const statusName = (status: Status) =>
  ({
    running: t("Running", "运行中"),
    waiting: t("Waiting", "等待中"),
    retrying: t("Will try again", "等待重试"),
    stopped: t("Stopped", "已停止"),
    failed: t("Failed", "失败"),
    done: t("Done", "已完成"),
  })[status];
