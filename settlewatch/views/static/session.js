// The language switch, and signing in and out. A reload keeps the link that was followed.

const form = document.getElementById("sign-in");

form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const response = await fetch("session", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(Object.fromEntries(new FormData(form))),
  }).catch(() => null);
  if (response?.ok) return location.reload();
  const { wrong, wait, unreachable } = form.dataset;
  const refusal = { 401: wrong, 429: wait }[response?.status];
  const problem = await response?.json().catch(() => null);
  form.querySelector(".error").textContent = refusal ?? problem?.error ?? unreachable;
});

document.getElementById("sign-out")?.addEventListener("click", async () => {
  await fetch("session", { method: "DELETE" });
  location.reload();
});

document.getElementById("language").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  document.cookie = `settlewatch_lang=${target.value}; max-age=31536000; samesite=lax`;
  history.replaceState(null, "", location.pathname + location.hash);
  location.reload();
});
