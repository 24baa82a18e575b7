"""A LiveKit agent with a body, on your microphone and speakers. It needs OPENAI_API_KEY.

pip install "./clients/python[livekit]" livekit-plugins-openai
cospeech run --source socket --view
python examples/livekit_agent.py console
"""

from livekit.agents import Agent, AgentServer, AgentSession, JobContext, cli
from livekit.plugins import openai

from cospeech_client import gesture_prompt
from cospeech_client.livekit import Cospeech

server = AgentServer()


@server.rtc_session()
async def guide(job: JobContext) -> None:
    session: AgentSession[None] = AgentSession(
        stt=openai.STT(),
        llm=openai.LLM(),
        tts=openai.TTS(),
        # This way it needs no LiveKit account.
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
    )
    Cospeech(session)
    prompt = f"You are a museum guide. Answer in two sentences.\n\n{gesture_prompt()}"
    await session.start(Agent(instructions=prompt), room=job.room)
    session.say("Hello there, and [wave] welcome! What would you like to see?")


if __name__ == "__main__":
    cli.run_app(server)
