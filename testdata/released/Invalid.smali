.class public LInvalid;
.super Ljava/lang/Object;

.method static unwritten()I
    .locals 1
    return v0
.end method

.method static wasteful(I)I
    .locals 2
    move v0, p0
    add-int v1, v0, v0
    return v1
.end method
