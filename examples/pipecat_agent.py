"""A Pipecat bot with a body, on your microphone and headphones. It needs OPENAI_API_KEY.

pip install "./clients/python[pipecat]" "pipecat-ai[local]"  # Linux also needs portaudio19-dev
cospeech run --source socket --view
python examples/pipecat_agent.py
"""

import asyncio
import os

from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.stt import OpenAISTTService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.transports.local.audio import LocalAudioTransport, LocalAudioTransportParams
from pipecat.workers.runner import WorkerRunner

from cospeech_client import gesture_prompt
from cospeech_client.pipecat import Cospeech


async def main() -> None:
    key = os.environ["OPENAI_API_KEY"]
    prompt = f"You are a museum guide. Answer in two sentences.\n\n{gesture_prompt()}"
    transport = LocalAudioTransport(
        LocalAudioTransportParams(audio_in_enabled=True, audio_out_enabled=True)
    )
    user, assistant = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    pipeline = Pipeline(
        [
            transport.input(),
            OpenAISTTService(api_key=key),
            user,
            OpenAILLMService(
                api_key=key, settings=OpenAILLMService.Settings(system_instruction=prompt)
            ),
            Cospeech(OpenAITTSService(api_key=key)),
            transport.output(),
            assistant,
        ]
    )
    runner = WorkerRunner()
    await runner.add_workers(PipelineWorker(pipeline))
    await runner.run()


asyncio.run(main())
