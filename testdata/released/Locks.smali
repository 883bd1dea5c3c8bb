.class public LLocks;
.super Ljava/lang/Object;

# The lock is never released.
.method static enter(Ljava/lang/Object;I)Ljava/lang/String;
    .locals 1
    monitor-enter p0
    move-object v0, p0
    if-eqz p1, :cast
    const-string v0, "text"
    :cast
    check-cast v0, Ljava/lang/String;
    return-object v0
.end method
