// Sends the files that were chosen in a form, one request for each.
import { post } from "./server.js";

// Returns the upload's name, or nothing if no file was chosen.
export async function upload(form, report) {
  const files = [...form.querySelectorAll("input[type=file]")].flatMap((input) => [...input.files]);
  if (!files.length) return;
  const { upload: name } = await post("/api/uploads", { bytes: files.reduce((sum, file) => sum + file.size, 0) });
  for (const [index, file] of files.entries()) {
    report(`Uploading file ${index + 1} of ${files.length}. Keep this page open.`);
    await post(`/api/uploads/${name}?${new URLSearchParams({ path: file.webkitRelativePath || file.name })}`, file);
  }
  return name;
}
