// The first screen, for as long as there is no model.

import "./settings.css";
import { ExampleButton } from "../chat/Welcome";
import { t } from "../language";
import { Logo, TopBar } from "../shell/layout";
import { isAdmin } from "../shell/session";
import { Alert } from "../ui/states";
import { LanguageChoice } from "./Appearance";
import { ModelForm } from "./ModelForm";

export default function Setup() {
  return (
    <>
      <TopBar>
        <span class="grow" />
        <LanguageChoice />
      </TopBar>
      <div class="setup">
        <Logo size={48} />
        <h1>{t("Welcome to Sika", "欢迎使用 Sika")}</h1>
        <p class="soft">
          {t(
            "Connect a model to begin. Your key stays on this server.",
            "连接一个模型即可开始，密钥只保存在这台服务器上。",
          )}
        </p>
        {isAdmin.value ? (
          <div class="card">
            <ModelForm />
          </div>
        ) : (
          <Alert tone="calm">
            {t("Only an admin can add a model. Please ask yours.", "只有管理员可以添加模型，请联系管理员。")}
          </Alert>
        )}
        <p class="row soft">
          {t("No key at hand?", "还没有密钥？")}
          <ExampleButton kind="plain" />
        </p>
      </div>
    </>
  );
}
