// The Find view: takes photos and frames to the server, and hands the answers to the overlay and the results.

import { find, LiveLink } from "./api.js";
import { Camera, explainRefusal } from "./camera.js";
import { $, fill, html, onFiles, pause } from "./dom.js";
import { drawOverlay, setShape } from "./overlay.js";
import { clearResults, say, showAnswer, showLiveAnswer } from "./results.js";

let turn = 0; // counts photos and camera starts, so that a late answer to an earlier one is dropped
let camera;
let link;

function reset(showing) {
  camera?.close();
  link?.close();
  camera = link = undefined;
  $("live").lastElementChild.textContent = "Live camera";
  $("cameras").hidden = true;
  $("stage").dataset.showing = showing;
  drawOverlay();
  return ++turn;
}

function sayReady() {
  say("idle", "Ready", "The matching sheet will appear here. Photos are not kept.");
}

export function leave() {
  if (camera) stopCamera();
}

export async function takeFiles([file]) {
  const mine = reset("photo");
  URL.revokeObjectURL($("photo").src);
  $("photo").src = URL.createObjectURL(file);
  clearResults();
  say("idle", "Looking…", "");
  try {
    const answer = await find(file);
    if (mine !== turn) return;
    drawOverlay(answer);
    showAnswer(answer);
  } catch (error) {
    if (mine === turn) say("bad", error.status === 422 ? "Cannot read that file" : "No answer", error.message);
  }
}

async function startCamera(id) {
  const mine = reset("nothing");
  clearResults();
  say("idle", "Starting the camera…", "Your browser may ask for permission.");
  try {
    const opened = await Camera.open($("video"), id);
    if (mine !== turn) return opened.close();
    [camera, link] = [opened, new LiveLink()];
    $("stage").dataset.showing = "video";
    $("live").lastElementChild.textContent = "Stop camera";
    camera.track.onended = () => {
      reset("nothing");
      say("bad", "Camera stopped", "It was unplugged, or its permission was withdrawn.");
    };
    await camera.play();
    await listCameras();
  } catch (error) {
    if (mine !== turn) return;
    reset("nothing");
    return say("bad", ...explainRefusal(error));
  }
  while (mine === turn) await answerOneFrame(mine);
}

async function answerOneFrame(mine) {
  try {
    const frame = await camera.nextFrame();
    if (mine !== turn || !frame) return;
    const answer = await link.answer(frame);
    if (mine !== turn) return;
    drawOverlay(answer);
    showLiveAnswer(answer);
  } catch (error) {
    if (mine !== turn) return;
    drawOverlay();
    say("bad", "Trying again…", error.message);
    await pause(1000);
  }
}

async function listCameras() {
  const inUse = camera.track.getSettings().deviceId;
  const options = (await Camera.all()).map(({ deviceId, label }, position) =>
    html("option", { value: deviceId, selected: deviceId === inUse }, label || `Camera ${position + 1}`),
  );
  fill($("cameras"), options).hidden = options.length < 2 || !camera;
}

function stopCamera() {
  reset("nothing");
  if ($("results").hasChildNodes()) say("idle", "Camera off", "This is what it saw last.");
  else sayReady();
}

$("live").addEventListener("click", () => (camera ? stopCamera() : startCamera()));
$("cameras").addEventListener("change", (event) => startCamera(event.target.value));
$("video").addEventListener("resize", ({ target }) => camera && setShape(target.videoWidth, target.videoHeight));
$("photo").addEventListener("load", ({ target }) => setShape(target.naturalWidth, target.naturalHeight));
// The server reads formats that this browser may not, such as HEIC.
$("photo").addEventListener("error", () => ($("stage").dataset.showing = "nothing"));
onFiles($("take"), $("take-file"), takeFiles);
onFiles($("choose"), $("choose-file"), takeFiles);
sayReady();
