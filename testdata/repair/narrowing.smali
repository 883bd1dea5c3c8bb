# Code that uses a value as a String only because `instance-of` says so, with every operand out of reach.
# expect: 4
# expect: 0
# expect: 5
# expect: 0
# expect: 8
# expect: -1
.class public Lrepair/Narrowing;
.super Ljava/lang/Object;

# The result of the test is read on both paths.
.method static lengthOrFalse(Ljava/lang/Object;)I
    .locals 20
    instance-of v18, p0, Ljava/lang/String;
    if-eqz v18, :done
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    move-result v0
    mul-int/2addr v18, v0
    :done
    return v18
.end method

.method static lengthPlusTrue(Ljava/lang/Object;)I
    .locals 300
    instance-of v280, p0, Ljava/lang/String;
    if-nez v280, :string    # the narrowed path is the jump
    return v280
    :string
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    move-result v0
    add-int/2addr v0, v280
    return v0
.end method

# The source of the move is narrowed too.
.method static twiceTheLength(Ljava/lang/Object;)I
    .locals 20
    move-object v17, p0
    instance-of v0, v17, Ljava/lang/String;
    if-nez v0, :string
    const/4 v0, -0x1
    return v0
    :string
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    move-result v0
    invoke-virtual {v17}, Ljava/lang/String;->length()I
    move-result v1
    add-int/2addr v0, v1
    return v0
.end method

.method public static main([Ljava/lang/String;)V
    .locals 3
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    const-string v2, "four"
    invoke-static {v2}, Lrepair/Narrowing;->lengthOrFalse(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    invoke-static {v1}, Lrepair/Narrowing;->lengthOrFalse(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    invoke-static {v2}, Lrepair/Narrowing;->lengthPlusTrue(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    invoke-static {v1}, Lrepair/Narrowing;->lengthPlusTrue(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    invoke-static {v2}, Lrepair/Narrowing;->twiceTheLength(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    invoke-static {v1}, Lrepair/Narrowing;->twiceTheLength(Ljava/lang/Object;)I
    move-result v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    return-void
.end method
