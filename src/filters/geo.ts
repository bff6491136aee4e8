/** The mean radius. Against the ellipsoid, distances on this sphere are within 0.6%. */
export const EARTH_RADIUS_METRES = 6_371_008.8

const RADIANS = Math.PI / 180

/** Metres along the great circle, by the haversine formula. Null where a coordinate is out of range. */
export function geoDistance(lat1: number, lon1: number, lat2: number, lon2: number): number | null {
  if (!(Math.abs(lat1) <= 90 && Math.abs(lat2) <= 90 && Math.abs(lon1) <= 360 && Math.abs(lon2) <= 360)) return null
  const north = Math.sin(((lat2 - lat1) * RADIANS) / 2)
  const east = Math.sin(((lon2 - lon1) * RADIANS) / 2)
  const haversine = north * north + Math.cos(lat1 * RADIANS) * Math.cos(lat2 * RADIANS) * east * east
  return 2 * EARTH_RADIUS_METRES * Math.asin(Math.sqrt(Math.min(1, haversine)))
}
