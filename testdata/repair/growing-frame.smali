# Calls that need a new range, in frames whose text depends on where the parameters are.
# expect: [1, 2, 7, 7, 2, 1]
# expect: [7, 1, 2]
# expect: [3, 3, 3, 3, 3, 3]
# expect: 4294967296
# expect: [5, 6]
# expect: [6, 5]
.class public Lrepair/GrowingFrame;
.super Ljava/lang/Object;

# The parameters go by `v` names, and a range reaches from a local into them.
.method static named(II)V
    .registers 4
    .param v2, "first"
    const/4 v1, 0x7
    .local v3, "second":I
    filled-new-array {v2, v3, v1, v1, v3, v2}, [I
    move-result-object v0
    invoke-static {v0}, Lrepair/GrowingFrame;->say([I)V
    filled-new-array/range {v1 .. v3}, [I
    .end local v3
    move-result-object v0
    invoke-static {v0}, Lrepair/GrowingFrame;->say([I)V
    return-void
.end method

# A pair lies in the last local and in p0.
.method static straddling(I)V
    .locals 3
    move v1, p0
    const-wide v2, 0x100000000L
    filled-new-array {v1, v1, v1, v1, v1, v1}, [I
    move-result-object v0
    invoke-static {v0}, Lrepair/GrowingFrame;->say([I)V
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, v2, p0}, Ljava/io/PrintStream;->println(J)V
    return-void
.end method

# A range without `/range`, and a list with it.
.method static misspelt(II)V
    .locals 1
    filled-new-array {p0 .. p1}, [I
    move-result-object v0
    invoke-static {v0}, Lrepair/GrowingFrame;->say([I)V
    filled-new-array/range {
        p1,    # the second comes first
        p0
    }, [I
    move-result-object v0
    invoke-static {v0}, Lrepair/GrowingFrame;->say([I)V
    return-void
.end method

.method static say([I)V
    .locals 1
    invoke-static {p0}, Ljava/util/Arrays;->toString([I)Ljava/lang/String;
    move-result-object p0
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, p0}, Ljava/io/PrintStream;->println(Ljava/lang/String;)V
    return-void
.end method

.method public static main([Ljava/lang/String;)V
    .locals 2
    const/4 v0, 0x1
    const/4 v1, 0x2
    invoke-static {v0, v1}, Lrepair/GrowingFrame;->named(II)V
    const/4 v0, 0x3
    invoke-static {v0}, Lrepair/GrowingFrame;->straddling(I)V
    const/4 v0, 0x5
    const/4 v1, 0x6
    invoke-static {v0, v1}, Lrepair/GrowingFrame;->misspelt(II)V
    return-void
.end method
