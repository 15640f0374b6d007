import { Bot, User } from "lucide-react";
import type { ReactNode } from "react";
import type { Message } from "../../model/message.js";
import { LongText } from "../ui/values.js";

const SPEAKERS = { user: ["User", User], assistant: ["Agent", Bot] } as const;

export function MessageItem({ message: { role, text } }: { message: Message }): ReactNode {
  const [speaker, Icon] = SPEAKERS[role];
  return (
    <li className={`step message ${role}`}>
      <Icon size={15} aria-hidden />
      <div>
        <h4>{speaker}</h4>
        <p dir="auto">
          <LongText text={text} />
        </p>
      </div>
    </li>
  );
}
