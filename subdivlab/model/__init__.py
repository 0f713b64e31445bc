"""Operations that make one cage from another."""
