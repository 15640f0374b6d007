const KEY = "writewatch-theme";

/** With nothing saved, the page follows the system. */
export function applySavedTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(KEY) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  applySavedTheme();
}
