# The methods that mapping-body.txt describes. The comments give the addresses.
.class public final La/b;
.super Ljava/lang/Object;
.source "SourceFile"

.field private static final MARKER:Ljava/lang/String; = "@MARKER@"

# Calls the outline, which is in the other DEX file.
.method public static a(II)I
    .registers 6
    move v0, p0                                    # 0
    move v1, p1                                    # 1
    const/16 v2, 2                                 # 2
    new-array v3, v2, [I                           # 4
    invoke-static {v0, v1, v3}, La/a;->a(II[I)I    # 6
    move-result v0                                 # 9
    return v0                                      # 10
.end method

# Has inlined frames, a null check that stands for an inlined call, and a changed signature.
.method public static b(Ljava/lang/Object;)I
    .registers 4
    const-class v0, Ljava/lang/String;                                      # 0
    invoke-virtual {p0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;    # 2
    move-object v2, p0                                                      # 5
    check-cast v2, Ljava/lang/String;                                       # 6
    invoke-virtual {v2}, Ljava/lang/String;->length()I                      # 8
    move-result v0                                                          # 11
    const/16 v1, 100                                                        # 12
    div-int v0, v1, v0                                                      # 14
    return v0                                                               # 16
.end method

# Overloads: the first reports addresses, and the lines of the second follow them.
.method public static c(I)I
    .registers 3
    neg-int v0, p0        # 0
    move v1, v0           # 1
    rem-int v0, v0, v1    # 2
    return v0             # 4
.end method

.method public static c(J)J
    .registers 6
    .line 7
    move-wide v0, p0
    move-wide v2, v0
    .line 8
    rem-long v0, v0, v2
    return-wide v0
.end method

# Overloads whose lines collide: the ranges belong to the second, and must not move with the first.
.method public static d(I)I
    .registers 3
    neg-int v0, p0        # 0
    move v1, v0           # 1
    div-int v0, v0, v1    # 2
    return v0             # 4
.end method

.method public static d(J)J
    .registers 6
    .line 1
    move-wide v0, p0
    move-wide v2, v0
    .line 2
    div-long v0, v0, v2
    return-wide v0
.end method

# Is not in the mapping, so its addresses are shown as they are.
.method public static e(I)I
    .registers 3
    neg-int v0, p0        # 0
    move v1, v0           # 1
    div-int v0, v0, v1    # 2
    return v0             # 4
.end method
