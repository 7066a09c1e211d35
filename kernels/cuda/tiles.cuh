/* Counting tiles, and decoding a block's number. */
#ifndef HONE_CUDA_TILES_CUH
#define HONE_CUDA_TILES_CUH

INLINE idx tiles_over(idx size, int tile)
{
    return quotient(size + tile - 1, tile);
}

/* Takes the last coordinate off a flat index. */
INLINE idx peel(idx *index, idx size)
{
    idx coordinate = modulo(*index, size);
    *index = quotient(*index, size);
    return coordinate;
}

#endif
