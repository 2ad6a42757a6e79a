// Requests to neckline. Addresses are relative, so each carries the token in the page's own address.

async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("neckline has stopped. Start it again and open the new link; earlier scores are safe.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const overview = async () => (await request("review")).json();
export const start = async (rater) => (await request("start", { rater })).json();
export const saveScore = (id, score, seconds) => request(`cases/${id}/score`, { score, seconds });

// Axes are (superior, posterior, left) throughout.
async function fetchVolume(id) {
  const [contour, voxels] = await Promise.all([
    request(`cases/${id}/contour`).then((response) => response.json()),
    request(`cases/${id}/scan`).then((response) => response.arrayBuffer()),
  ]);
  const bits = atob(contour.mask);
  const mask = new Uint8Array(bits.length * 8);
  for (let at = 0; at < mask.length; at++) mask[at] = (bits.charCodeAt(at >> 3) >> (7 - (at & 7))) & 1;
  return {
    structure: contour.structure,
    hu: new Int16Array(voxels),
    shape: contour.scan_shape,
    spacing: contour.spacing_mm,
    mask,
    maskStart: contour.start,
    maskShape: contour.mask_shape,
  };
}

const volumes = new Map();

// Scans are large: only the case on screen and the one after it are kept.
export function keepOnly(ids) {
  for (const id of volumes.keys()) if (!ids.includes(id)) volumes.delete(id);
}

export function volume(id) {
  if (!volumes.has(id)) {
    const loading = fetchVolume(id);
    volumes.set(id, loading);
    loading.catch(() => volumes.delete(id));
  }
  return volumes.get(id);
}
