// The scores of relative positions: for each segment and head, a square of queries by keys. Its side is the segment's
// length in whole tiles, and the keys past that length have scores far below any other.
//
// After the segments of a dispatch, their table gives the float at which each one's squares start.

const uint SQUARE_TILE = 64;

uint square_side(uvec2 segment) { return (segment.y + SQUARE_TILE - 1) / SQUARE_TILE * SQUARE_TILE; }

uint square_start(uint side, uint head) { return segments[gl_NumWorkGroups.z + gl_WorkGroupID.z].x + head * side * side; }
