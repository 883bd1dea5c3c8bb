# An outline as R8 makes it, but with needless moves. With no debug item, the address of an instruction is its line.
.class public final synthetic La/a;
.super Ljava/lang/Object;
.source "SourceFile"

.field private static final MARKER:Ljava/lang/String; = "@MARKER@"

.method public static a(II[I)I
    .registers 6
    neg-int v0, p0         # 0
    move v1, p1            # 1
    div-int v0, v0, v1     # 2
    move-object v2, p2     # 4
    aget v0, v2, v0        # 5
    return v0              # 7
.end method
