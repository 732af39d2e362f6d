import { KeyRound, Plus } from "lucide";
import { api } from "../api/http";
import { moment } from "../format";
import { t } from "../language";
import { Button } from "../ui/Button";
import { ask, confirmDeletion } from "../ui/dialog";
import { Field } from "../ui/Form";
import { Loaded, useLoad } from "../ui/states";
import { List, Row, Section, showSecret } from "./parts";

interface Key {
  id: string;
  name: string;
  created_at: string;
}

export function Keys() {
  const keys = useLoad(() => api.get<Key[]>("/api/keys"));
  const onSubmit = async (text: (name: string) => string) => {
    const { key } = await api.post<{ key: string }>("/api/keys", { name: text("name") });
    keys.reload();
    showSecret(
      t("Your new key", "你的新密钥"),
      t("Copy it now. It will not be shown again.", "请立即复制，之后将不再显示。"),
      key,
    );
  };
  const add = () =>
    ask(
      t("New key", "新建密钥"),
      { action: t("Create", "创建"), onSubmit },
      <Field name="name" label={t("What it is for", "用途")} required />,
    );
  const remove = ({ id, name }: Key) =>
    confirmDeletion(
      t(`Delete ${name}?`, `删除 ${name}？`),
      t("Programs that use it will be refused from now on.", "使用该密钥的程序将立即无法访问。"),
      () => api.delete(`/api/keys/${id}`).then(keys.reload),
    );
  return (
    <Section
      title={t("API keys", "API 密钥")}
      about={t(
        "A program that sends one as x-api-key acts as you.",
        "程序通过 x-api-key 发送密钥，即可以你的身份调用 API。",
      )}
      action={
        <Button kind="primary" icon={Plus} onClick={add}>
          {t("New key", "新建密钥")}
        </Button>
      }
    >
      <Loaded from={keys}>
        {(all) => (
          <List
            empty={{
              icon: KeyRound,
              title: t("No keys yet", "还没有密钥"),
              text: t("Make one for each script or LangGraph client.", "建议为每个脚本或 LangGraph 客户端单独创建。"),
            }}
          >
            {all.map((key) => (
              <Row key={key.id} icon={KeyRound} title={key.name} about={moment(key.created_at)}>
                <Button onClick={() => remove(key)}>{t("Delete", "删除")}</Button>
              </Row>
            ))}
          </List>
        )}
      </Loaded>
    </Section>
  );
}
