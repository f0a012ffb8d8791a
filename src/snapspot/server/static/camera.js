// The camera, as a source of JPEG frames.

const FRAME_SIDE = 1280;

const REFUSALS = {
  NotAllowedError: ["Camera not allowed", "Allow the camera in this site's settings, or choose a photo."],
  NotFoundError: ["No camera", "This device has no camera that the browser can use. Choose a photo instead."],
  NotReadableError: ["Camera in use", "Close the other program that is using the camera, and try again."],
};

/** A heading and advice for an error from `Camera.open`. */
export function explainRefusal(error) {
  if (!isSecureContext) {
    return [
      "Camera needs HTTPS",
      "Browsers keep the camera from plain HTTP. Start the server with --phone, or choose a photo.",
    ];
  }
  return REFUSALS[error.name] ?? ["Camera unavailable", `${error.message} You can still choose a photo.`];
}

export class Camera {
  #canvas = document.createElement("canvas");

  /** The camera with this id, or else the one that faces away. */
  static async open(video, id) {
    const which = id ? { deviceId: { exact: id } } : { facingMode: "environment" };
    const uncropped = { width: FRAME_SIDE, height: (FRAME_SIDE * 3) / 4, resizeMode: "none" };
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...which, ...uncropped } });
    return Object.assign(new Camera(), { video, stream, track: stream.getVideoTracks()[0] });
  }

  static async all() {
    return (await navigator.mediaDevices.enumerateDevices()).filter((device) => device.kind === "videoinput");
  }

  play() {
    this.video.srcObject = this.stream;
    return this.video.play();
  }

  /** Waits for a frame that has not been sent yet. None comes while the page is hidden. */
  async nextFrame() {
    const { video } = this;
    await new Promise((resolve) => video.requestVideoFrameCallback?.(resolve) ?? requestAnimationFrame(resolve));
    const scale = Math.min(1, FRAME_SIDE / Math.max(video.videoWidth, video.videoHeight));
    const canvas = this.#canvas;
    canvas.width = Math.round(video.videoWidth * scale);
    canvas.height = Math.round(video.videoHeight * scale);
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.8));
  }

  close() {
    this.track.stop();
  }
}
