# Uses of a class that the device lacks. A device refuses the methods named `refused...`, and dex2oat none.
.class public LMissing;
.super Ljava/lang/Object;

.field static newer:Labsent/Newer;
.field count:I

.method static refusedReturn()LMissing;
    .locals 1
    sget-object v0, LMissing;->newer:Labsent/Newer;
    return-object v0
.end method

.method static refusedField()I
    .locals 1
    sget-object v0, LMissing;->newer:Labsent/Newer;
    iget v0, v0, LMissing;->count:I
    return v0
.end method

.method static castReturn()LMissing;
    .locals 1
    sget-object v0, LMissing;->newer:Labsent/Newer;
    check-cast v0, LMissing;
    return-object v0
.end method

# The handler of a missing class is never verified.
.method static hiddenReturn()LMissing;
    .locals 1
    :start
    sget-object v0, LMissing;->newer:Labsent/Newer;
    :end
    const/4 v0, 0
    return-object v0
    :handler
    move-exception v0
    sget-object v0, LMissing;->newer:Labsent/Newer;
    return-object v0
    .catch Labsent/Failure; {:start .. :end} :handler
.end method

.method public static main([Ljava/lang/String;)V
    .locals 0
    return-void
.end method
