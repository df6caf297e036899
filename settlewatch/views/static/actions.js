// The form that acknowledges, shelves or signs off an alarm.

import { request, say } from "./common.js";

const dialog = document.getElementById("action");
const form = dialog.querySelector("form");
const submit = form.querySelector(".primary");
const problem = form.querySelector(".error");
const toast = document.getElementById("toast");

export function askForAction(button, done) {
  const { action, structure, alarm, events } = button.dataset;
  const { author, comment, hours } = form.elements;
  form.reset();
  if (author) author.value = localStorage.getItem("author") ?? "";
  form.querySelector("h2").textContent = submit.textContent = say(`action_button.${action}`);
  form.querySelector(".subject").textContent = button.closest(".alarm").querySelector(".text").textContent;
  form.querySelector(".about").textContent = say(`action_help.${action}`);
  form.querySelector(".hours").hidden = action !== "shelve";
  comment.required = action === "shelve" || action === "sign-off";
  problem.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    const body = { action, structure, alarm, author: author?.value, comment: comment.value, events_seen: Number(events) };
    if (action === "shelve") body.hours = Number(hours.value);
    if (await send(body)) done();
  };
  dialog.showModal();
}

async function send(body) {
  submit.disabled = true;
  try {
    await request("api/actions", {}, body);
  } catch (error) {
    problem.textContent = (error.status && error.message) || say("page.unreachable");
    return false;
  } finally {
    submit.disabled = false;
  }
  if (body.author) localStorage.setItem("author", body.author);
  dialog.close();
  toast.textContent = say("alarm.recorded");
  toast.hidden = false;
  setTimeout(() => (toast.hidden = true), 5000);
  return true;
}

form.querySelector(".cancel").addEventListener("click", () => dialog.close());
