# The first file of the container. It prints 42.
.class public Lfixture/First;
.super Ljava/lang/Object;

.method public static main([Ljava/lang/String;)V
    .registers 6
    .line 3
    const/16 v4, 0x15
    move v3, v4
    invoke-static {v3}, Lfixture/Second;->twice(I)I
    move-result v2
    move v1, v2
    .line 4
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, v1}, Ljava/io/PrintStream;->println(I)V
    return-void
.end method
