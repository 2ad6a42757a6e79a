// One slice of a volume as grey pixels and as an outline. Both are in voxels, with voxel i from i to i + 1.

export const strides = (shape) => [shape[1] * shape[2], shape[2], 1];

// A pixel for each of the 65,536 CT values, indexed by their 16 bits.
export function greyTable({ level, width }) {
  const table = new Uint32Array(65536);
  for (let hu = -32768; hu < 32768; hu++) {
    const grey = Math.round(255 * Math.min(Math.max((hu - level) / width + 0.5, 0), 1));
    table[hu & 0xffff] = 0xff000000 | (grey * 0x010101);
  }
  return table;
}

export function greySlice({ hu, shape }, { across, right, down }, index, table) {
  const step = strides(shape);
  const [width, height, along] = [shape[right], shape[down], step[right]];
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0, pixel = 0; y < height; y++) {
    let voxel = index * step[across] + y * step[down];
    for (let x = 0; x < width; x++, voxel += along) pixels[pixel++] = table[hu[voxel] & 0xffff];
  }
  return image;
}

// Marching squares: line segments [x, y, x, y] midway between the centres of voxels that differ.
export function outlineSegments({ mask, maskStart, maskShape }, { across, right, down }, index) {
  const slice = index - maskStart[across];
  if (slice < 0 || slice >= maskShape[across]) return [];
  const step = strides(maskShape);
  const [width, height] = [maskShape[right], maskShape[down]];
  const inside = (x, y) =>
    x >= 0 && y >= 0 && x < width && y < height ? mask[slice * step[across] + y * step[down] + x * step[right]] : 0;
  const segments = [];
  for (let y = 0; y <= height; y++) {
    for (let x = 0; x <= width; x++) {
      const [a, b, c, d] = [inside(x - 1, y - 1), inside(x, y - 1), inside(x, y), inside(x - 1, y)];
      if (a === b && b === c && c === d) continue;
      const [u, v] = [x + maskStart[right], y + maskStart[down]];
      const ends = [a !== b && [u, v - 0.5], b !== c && [u + 0.5, v], c !== d && [u, v + 0.5], d !== a && [u - 0.5, v]];
      const crossed = ends.filter(Boolean);
      // Two voxels that meet at a corner each keep their own outline.
      if (crossed.length === 4 && a) crossed.push(crossed.shift());
      for (let at = 0; at < crossed.length; at += 2) segments.push([...crossed[at], ...crossed[at + 1]]);
    }
  }
  return segments;
}

// The voxel of the mask nearest to the middle of its box, so that all three planes open on the contour.
export function middleVoxel({ mask, maskStart, maskShape, spacing }) {
  const [slices, rows, columns] = maskShape;
  const squared = (index, axis) => ((index - (maskShape[axis] - 1) / 2) * spacing[axis]) ** 2;
  let [best, least] = [[0, 0, 0], Infinity];
  for (let z = 0, at = 0; z < slices; z++) {
    for (let y = 0; y < rows; y++) {
      for (let x = 0; x < columns; x++) {
        const distance = mask[at++] ? squared(z, 0) + squared(y, 1) + squared(x, 2) : Infinity;
        if (distance < least) [best, least] = [[z, y, x], distance];
      }
    }
  }
  return best.map((index, axis) => index + maskStart[axis]);
}
