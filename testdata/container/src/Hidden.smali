# Platform code, whose members carry hidden-API flags.
.class public Lfixture/Hidden;
.super Ljava/lang/Object;

.field public static blacklist secret:I

.method public static greylist-max-o read()I
    .registers 3
    sget v2, Lfixture/Hidden;->secret:I
    move v1, v2
    move v0, v1
    return v0
.end method
