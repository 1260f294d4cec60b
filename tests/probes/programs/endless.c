volatile long beats;

int main(void)
{
    for (;;)
        beats++;
}
