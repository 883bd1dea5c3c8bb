# The second file of the container, which holds the strings of both.
.class public Lfixture/Second;
.super Ljava/lang/Object;

.method public static twice(I)I
    .registers 4
    .line 9
    move v2, p0
    move v1, v2
    add-int v0, v1, v2
    return v0
.end method
